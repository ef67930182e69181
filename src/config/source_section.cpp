#include <algorithm>
#include <cctype>
#include <utility>

#include "bson/extended_json.h"
#include "config/iso_time.h"
#include "config/sections.h"
#include "config/to_bson.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

constexpr std::size_t largest_batch = 1'000'000;

std::optional<Position> parse_token(const Node& node) {
  std::string data = node.text;
  if (const Node* field = node.find("_data")) {
    data = field->text;
  } else if (data.starts_with('{')) {
    data = bson::from_extended_json(data).value_or(bson::OwnedDocument())["_data"].as_string();
  }
  std::ranges::transform(data, data.begin(), [](unsigned char c) { return std::toupper(c); });
  return Position::from_token(data);
}

Result<Position> read_position(const Node& node) {
  if (std::optional<Position> position = parse_token(node)) return *std::move(position);
  if (const std::optional<WallTime> time = parse_iso_time(node.text)) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(*time).time_since_epoch().count();
    if (seconds <= 0 || !std::in_range<std::uint32_t>(seconds)) {
      return node.location.refuse("\"start\" is outside the times that MongoDB's clock can hold",
                                  "give a time after 1970 and before 2106");
    }
    return Position{.time = ClusterTime::at(static_cast<std::uint32_t>(seconds), 0)};
  }
  return node.location.refuse(
      "\"start\" must be copy, now, a time or a resume token",
      "write a time with its zone, like 2026-01-31T12:00:00Z, and a token as its _data");
}

bool names_a_document(bson::Document query) {
  const auto is_such = [](std::string_view path) { return path.starts_with("fullDocument"); };
  return std::ranges::any_of(query, [&](const bson::Element& term) {
    const std::string_view text = term.value.as_string();
    return is_such(term.name) || (text.starts_with('$') && is_such(text.substr(1))) ||
           text.starts_with("$$ROOT") || text.starts_with("$$CURRENT") ||
           names_a_document(term.value.as_document());
  });
}

Result<bson::OwnedDocument> read_match(const Node& node) {
  if (!node.is_map()) {
    return node.location.refuse("\"match\" must be a query on change events",
                                "write it like {operationType: insert}");
  }
  LC_ASSIGN(bson::OwnedDocument query, to_bson(node));
  if (!names_a_document(query.view())) return query;
  return node.location.refuse(
      "\"match\" names fullDocument, which the server's event of an update does not have",
      "filter by contents with \"where\" under the collection, as in where: {status: paid}");
}

Result<> check_unbuilt(const Node& source) {
  if (const Node* reader = source.find("reader")) {
    if (reader->text == "oplog") {
      return reader->location.refuse("this version has no oplog reader", "use change_stream");
    }
    LC_TRY(read_choice(*reader, {"change_stream"}));
  }
  return {};
}

}  // namespace

Result<SourceConfig> read_source(const Node& node) {
  bool is_kafka = false;
  LC_TRY(read_optional(node, "type", is_kafka, read_choice, Words{"mongodb", "kafka"}));
  if (is_kafka) {
    LC_ASSIGN(KafkaSourceConfig kafka, read_kafka_source(node));
    return SourceConfig{.kafka = std::move(kafka)};
  }
  if (const Node* brokers = node.find("brokers")) {
    return brokers->location.refuse("\"brokers\" is for a Kafka source", "add type: kafka");
  }
  LC_TRY(check_unbuilt(node));
  LC_TRY(check_keys(node, "source", {"type", "uri", "start", "batch", "reader", "match"}));
  LC_ASSIGN(const Node* uri, require(node, "uri", "source", "${MONGODB_URI}"));
  SourceConfig source{.uri_location = uri->location, .start_location = node.location};
  LC_ASSIGN(source.uri, read_mongodb_uri(*uri));
  LC_TRY(read_optional(node, "batch", source.batch, read_count, largest_batch));
  LC_TRY(read_optional(node, "match", source.match, read_match));
  if (const Node* start = node.find("start")) {
    source.start_location = start->location;
    source.starts_now = start->text == "now";
    if (!source.starts_now && start->text != "copy") {
      LC_ASSIGN(source.starts_at, read_position(*start));
    }
  }
  return source;
}

}  // namespace leafcutter::config
