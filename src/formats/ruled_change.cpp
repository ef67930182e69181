#include "formats/ruled_change.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <utility>

#include "bson/spelling.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::Document;
using bson::Type;

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 7> names{"insert", "update", "replace", "delete",
                                                  "drop",   "rename", "resync"};
  return names[std::to_underlying(kind)];
}

std::string_view name_of(Provenance provenance) {
  constexpr std::array<std::string_view, 3> names{"exact", "lookup", "copy"};
  return names[std::to_underlying(provenance)];
}

char* spell_wide(char* out, std::uint64_t number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(std::byteswap(number));
  return bson::spell_hex(out, {bytes.data(), bytes.size()});
}

/// Each lasts for one message, and keeps its memory.
struct Buffers {
  std::string document;
  std::string before;
  std::string description;
  std::string id;
};

thread_local Buffers buffers;

Document apply(const FieldRules& rules, Document document, std::string& buffer) {
  if (rules.changes_nothing()) return document;
  buffer.clear();
  rules.apply(document, buffer);
  return Document(buffer);
}

}  // namespace

HexPair::HexPair(std::uint64_t high, std::uint64_t low) {
  char* const dash = spell_wide(text_.data(), high);
  *dash = '-';
  spell_wide(dash + 1, low);
}

RuledChange::RuledChange(const LogChange& change, const Route& route, const LogConfig& log)
    : change_(change),
      route_(route),
      log_(log),
      event_(EventFields::of(change.event)),
      is_events_own_(event_.operation == name_of(change.kind)),
      stamp_(change.stamp.epoch, change.stamp.counter) {
  if (!route.stages.empty()) {
    // The server ran the stages on the document alone, so nothing vouches for these.
    event_.description = {};
    event_.before = {};
  }
  if (carries_document() && change.document) {
    document_ = apply(route.fields, *change.document, buffers.document);
  }
}

Result<> RuledChange::check_images() const {
  if (log_.images != Images::required || !has_images()) return {};
  if (!event_.before.is_container()) return missing_image("before");
  const bool has_after = document_ && change_.provenance == Provenance::exact;
  if (change_.kind == Kind::update && !has_after) return missing_image("after");
  return {};
}

Failure RuledChange::missing_image(std::string_view which) const {
  const auto& [database, collection] = route_.source;
  return halt(
      fmt::format("images are required, and a change in {} has no image of its document {} it",
                  route_.source.text(), which),
      fmt::format("run db.getSiblingDB({:?}).runCommand({{collMod: {:?}, "
                  "changeStreamPreAndPostImages: {{enabled: true}}}}), which holds for later "
                  "changes only; to accept the gap, run once with images: true",
                  database, collection));
}

bool RuledChange::shows_shard_key() const {
  return is_events_own_ && route_.stages.empty() && event_.has_shard_key();
}

WallTime RuledChange::wall_time() const {
  return event_.wall_time ? WallTime(Duration(event_.wall_time.as_integer())) : change_.time;
}

std::optional<Document> RuledChange::before() const {
  if (!wants_before() || !event_.before.is_container()) return std::nullopt;
  return apply(route_.fields, event_.before.as_document(), buffers.before);
}

std::optional<Document> RuledChange::description() const {
  if (change_.kind != Kind::update || !event_.description) return std::nullopt;
  if (route_.fields.changes_nothing()) return event_.description.as_document();
  buffers.description.clear();
  route_.fields.apply_to_description(event_.description.as_document(), later(),
                                     buffers.description);
  return Document(buffers.description);
}

std::string_view RuledChange::operation() const { return name_of(change_.kind); }

std::string_view RuledChange::provenance() const { return name_of(change_.provenance); }

void RuledChange::write_id(Appender& message) const {
  // A token repeats the event's key, with a shard key's values, and names one message only. An
  // event that was read from a topic may have none, or the text made below, which has a dash.
  const std::string_view token = event_.token["_data"].as_string();
  const bool is_harmless = !token.empty() && (!event_.has_shard_key() || token.contains('-'));
  if (is_events_own_ && is_harmless && !is_about_share()) return message.value("_id", event_.token);
  std::string& text = buffers.id;
  text = change_.order_key.empty() ? stamp_.view() : change_.order_key;
  text += '-';
  text += subject_digest().view();
  Appender id = message.open("_id");
  id.text("_data", text);
  id.close();
}

/// Tells apart the messages of one event or one copy, by nothing that they do not show.
HexPair RuledChange::subject_digest() const {
  // A copy that goes on after a crash may find another version, which is no repeat.
  std::string_view subject = is_copy() && document_ ? document_->bytes() : change_.id.bytes;
  std::string share;
  if (is_about_share()) {
    Appender fields(share);
    write_share(fields);
    subject = fields.close().bytes();
  }
  XXH64_hash_t seed = std::to_underlying(change_.id.type);
  for (const std::string_view part : std::array<std::string_view, 3>{
           name_of(change_.kind), route_.source.database, route_.source.collection}) {
    seed = XXH3_64bits_withSeed(part.data(), part.size(), seed);
  }
  const XXH128_hash_t digest = XXH3_128bits_withSeed(subject.data(), subject.size(), seed);
  return {digest.high64, digest.low64};
}

void RuledChange::write_operation(Appender& message) const {
  message.text("operationType", operation());
}

void RuledChange::write_wall_time(Appender& message) const {
  message.number(Type::date, "wallTime", std::int64_t{wall_time().time_since_epoch().count()});
}

void RuledChange::write_name(Appender& message) const {
  if (change_.kind == Kind::rename && is_events_own_) return message.value("ns", event_.name);
  Appender name = message.open("ns");
  name.text("db", route_.source.database);
  name.text("coll", route_.source.collection);
  name.close();
}

void RuledChange::write_new_name(Appender& message) const {
  if (change_.kind == Kind::rename) message.value("to", event_.new_name);
}

void RuledChange::write_key(std::string_view name, Appender& message) const {
  if (!change_.id) return;
  if (shows_shard_key()) {
    return route_.fields.apply_to_key(event_.key.as_document(), later(),
                                      message.begin(Type::document, name));
  }
  Appender key = message.open(name);
  key.value("_id", change_.id);
  key.close();
}

void RuledChange::write_reason(Appender& message) const {
  if (change_.kind == Kind::resync) message.text("reason", change_.reason);
}

void RuledChange::write_share(Appender& message) const {
  if (!is_about_share()) return;
  const auto& [scheme, parts] = route_.share;
  if (scheme != workers_scheme) {
    const std::string_view count = std::string_view(scheme).substr(std::strlen("of"));
    return message.text("partition", fmt::format("{}/{}", parts.front(), count));
  }
  Appender list = message.open("topicPartitions", Type::array);
  for (const std::int32_t part : parts) list.number(Type::int32, list.next_index().view(), part);
  list.close();
}

void RuledChange::write_ours(Appender& message) const {
  message.text("stamp", stamp());
  message.text("document", provenance());
}

}  // namespace leafcutter::formats
