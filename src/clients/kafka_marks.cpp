#include "clients/kafka_marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>
#include <ranges>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"

namespace leafcutter::kafka {
namespace {

constexpr std::int32_t format_version = 1;

// In the order of their enums.
constexpr std::array<std::string_view, 3> format_names{"event", "document", "debezium"};
constexpr std::array<std::string_view, 5> json_names{"plain", "relaxed", "canonical", "legacy",
                                                     "simplified"};
constexpr std::array<std::string_view, 3> tenancy_names{"vacant", "ours", "adopted"};
constexpr std::array<std::string_view, 2> key_names{"document_key", "id"};
constexpr std::array<std::string_view, 3> images_names{"none", "where_recorded", "required"};

Failure damaged(std::string_view key) {
  return halt(
      fmt::format("the record {} of the Kafka topic {} is damaged", printable(key), marks_topic),
      "remove it with a tombstone");
}

bson::Builder versioned() {
  bson::Builder builder;
  builder.int32("version", format_version);
  return builder;
}

std::string json_of(bson::Builder& builder) {
  return bson::to_plain_json(builder.finish().view().as_value());
}

Result<bson::OwnedDocument> parse(const Table::Rows::value_type& row) {
  std::optional<bson::OwnedDocument> fields = bson::from_plain_json(row.second.value);
  const std::int64_t version = fields ? (*fields)["version"].as_integer() : 0;
  if (!fields || version < 1) return damaged(row.first);
  if (version == format_version) return *std::move(fields);
  return halt(fmt::format("the record {} of the Kafka topic {} is from a newer Leafcutter",
                          printable(row.first), marks_topic),
              "upgrade this one");
}

auto rows_under(const Table& table, std::string prefix) {
  const auto first = table.rows().lower_bound(prefix);
  ++prefix.back();
  return std::ranges::subrange(first, table.rows().lower_bound(prefix));
}

std::string text(bson::Value value) { return std::string(value.as_string()); }

template <class Choice>
bool read_choice(bson::Value value, std::span<const std::string_view> names, Choice& choice) {
  const auto found = std::ranges::find(names, value.as_string());
  if (found != names.end()) choice = static_cast<Choice>(found - names.begin());
  return found != names.end();
}

Result<StoredMark> read_mark(const Table::Rows::value_type& row) {
  LC_ASSIGN(const bson::OwnedDocument fields, parse(row));
  StoredMark stored{.key = row.first,
                    .topic = text(fields["topic"]),
                    .topic_id = text(fields["topic_id"]),
                    .mark = {.pipeline = text(fields["pipeline"]),
                             .sink = text(fields["sink"]),
                             .deployment = text(fields["deployment"]),
                             .collection = Namespace::parse(fields["collection"].as_string()),
                             .log = {.is_keyed = true,
                                     .tombstones = fields["tombstones"].as_integer() != 0,
                                     .server_name = text(fields["server_name"])}},
                    .uuid = text(fields["uuid"]),
                    .partitions = static_cast<std::int32_t>(fields["partitions"].as_integer())};
  for (const bson::Element& name : fields["former_names"].as_document()) {
    stored.mark.former_names.push_back(Namespace::parse(name.value.as_string()));
  }
  const std::string uuid = std::exchange(stored.uuid, {});
  for (std::size_t at = 0; at + 1 < uuid.size(); at += 2) {
    stored.uuid += static_cast<char>(std::strtol(uuid.substr(at, 2).c_str(), nullptr, 16));
  }
  LogConfig& log = stored.mark.log;
  const bool is_sound = read_choice(fields["format"], format_names, log.format) &&
                        read_choice(fields["json"], json_names, log.json) &&
                        read_choice(fields["key"], key_names, log.key) &&
                        read_choice(fields["images"], images_names, log.images);
  if (!is_sound) return damaged(row.first);
  return stored;
}

}  // namespace

std::string key_of(const StoredMark& stored) {
  return fmt::format("mark/{}/{}/{}/{}/{}", stored.topic, stored.mark.pipeline, stored.mark.sink,
                     stored.mark.deployment, stored.mark.collection.text());
}

MarkRow row_of(const StoredMark& stored) {
  const TopicMark& mark = stored.mark;
  bson::Builder fields = versioned();
  fields.text("topic", stored.topic)
      .text("topic_id", stored.topic_id)
      .int32("partitions", stored.partitions)
      .text("pipeline", mark.pipeline)
      .text("sink", mark.sink)
      .text("deployment", mark.deployment)
      .text("collection", mark.collection.text())
      .text("uuid", hex(stored.uuid))
      .text("format", format_names.at(std::to_underlying(mark.log.format)))
      .text("json", json_names.at(std::to_underlying(mark.log.json)))
      .text("key", key_names.at(std::to_underlying(mark.log.key)))
      .text("images", images_names.at(std::to_underlying(mark.log.images)))
      .boolean("tombstones", mark.log.tombstones)
      .text("server_name", mark.log.server_name)
      .open_array("former_names");
  for (const Namespace& name : mark.former_names) fields.text("", name.text());
  return {key_of(stored), json_of(fields)};
}

MarkRow row_of(const StoredClaim& claim) {
  bson::Builder fields = versioned();
  fields.text("mark", claim.mark_key)
      .text("topic_id", claim.topic_id)
      .text("scheme", claim.scheme)
      .int64("epoch", static_cast<std::int64_t>(claim.epoch))
      .text("holder", claim.holder)
      .text("began", tenancy_names.at(std::to_underlying(claim.began)))
      .open_array("parts");
  for (const std::int32_t part : claim.parts) fields.int32("", part);
  // With the epoch in its key, a late claim cannot replace a newer one.
  return {fmt::format("claim/{}/{}/{}", claim.mark_key, claim.epoch, claim.holder),
          json_of(fields)};
}

MarkRow habit_row(const Description& topic, const formats::KeyHabit& from,
                  const formats::KeyHabit& to) {
  bson::Builder fields = versioned();
  fields.text("topic_id", topic.id).text("from", from.text).text("to", to.text);
  // A key of its own, or compaction could take the winner away and so change the order.
  std::random_device random;
  return {fmt::format("habit/{}/{:08x}{:08x}", topic.name, random(), random()), json_of(fields)};
}

Result<std::vector<StoredMark>> Marks::of(const Description& topic) const {
  LC_ASSIGN(const formats::KeyHabit settled, habit(topic));
  std::vector<StoredMark> marks;
  for (const auto& row : rows_under(table_, "mark/" + topic.name + '/')) {
    LC_ASSIGN(StoredMark stored, read_mark(row));
    stored.mark.habit = settled;
    if (stored.topic_id == topic.id) marks.push_back(std::move(stored));
  }
  return marks;
}

Result<std::vector<StoredMark>> Marks::of_sink(std::string_view pipeline,
                                               std::string_view sink) const {
  const std::string owner = fmt::format("/{}/{}/", pipeline, sink);
  constexpr std::string_view kind = "mark/";
  std::vector<StoredMark> marks;
  for (const auto& row : rows_under(table_, std::string(kind))) {
    // By the key, so that another pipeline's newer format is no concern of ours.
    const std::size_t after_topic = row.first.find('/', kind.size());
    if (after_topic == std::string::npos) continue;
    if (!std::string_view(row.first).substr(after_topic).starts_with(owner)) continue;
    LC_ASSIGN(StoredMark stored, read_mark(row));
    marks.push_back(std::move(stored));
  }
  return marks;
}

Result<formats::KeyHabit> Marks::habit(const Description& topic) const {
  std::map<std::int64_t, bson::OwnedDocument> steps;
  for (const auto& row : rows_under(table_, "habit/" + topic.name + '/')) {
    LC_ASSIGN(steps[row.second.offset], parse(row));
  }
  formats::KeyHabit settled;
  for (const auto& [offset, step] : steps) {
    if (step["topic_id"].as_string() == topic.id && step["from"].as_string() == settled.text) {
      settled.text = text(step["to"]);
    }
  }
  return settled;
}

Result<std::vector<StoredClaim>> Marks::claims(const std::string& mark_key) const {
  std::vector<StoredClaim> found;
  for (const auto& row : rows_under(table_, "claim/" + mark_key + '/')) {
    LC_ASSIGN(const bson::OwnedDocument fields, parse(row));
    if (fields["mark"].as_string() != mark_key) continue;
    StoredClaim& claim = found.emplace_back(
        StoredClaim{.key = row.first,
                    .mark_key = mark_key,
                    .topic_id = text(fields["topic_id"]),
                    .scheme = text(fields["scheme"]),
                    .epoch = static_cast<std::uint64_t>(fields["epoch"].as_integer()),
                    .holder = text(fields["holder"])});
    read_choice(fields["began"], tenancy_names, claim.began);
    for (const bson::Element& part : fields["parts"].as_document()) {
      claim.parts.push_back(static_cast<std::int32_t>(part.value.as_integer()));
    }
  }
  return found;
}

}  // namespace leafcutter::kafka
