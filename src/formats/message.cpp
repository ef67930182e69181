#include "formats/message.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>
#include <utility>

#include "bson/appender.h"
#include "bson/spelling.h"
#include "formats/event_fields.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::Document;
using bson::Element;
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

/// Two numbers as hex of a fixed width, so that the text sorts as they do.
class HexPair {
 public:
  HexPair(std::uint64_t high, std::uint64_t low) {
    char* const dash = spell(text_.data(), high);
    *dash = '-';
    spell(dash + 1, low);
  }
  [[nodiscard]] std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  static char* spell(char* out, std::uint64_t number) {
    const auto bytes = std::bit_cast<std::array<char, sizeof number>>(std::byteswap(number));
    return bson::spell_hex(out, {bytes.data(), bytes.size()});
  }

  std::array<char, 33> text_{};
};

/// Lasts for one message, and keeps its memory.
struct Buffers {
  std::string document;
  std::string id;
};

class MessageWriter {
 public:
  MessageWriter(const LogChange& change, const Route& route, const LogConfig& log, Buffers& buffers)
      : change_(change),
        route_(route),
        log_(log),
        buffers_(buffers),
        event_(EventFields::of(change.event)),
        is_events_own_(event_.operation == name_of(change.kind)),
        stamp_(change.stamp.epoch, change.stamp.counter) {
    if (!route.stages.empty()) {
      // The server ran the stages on the document alone, so nothing vouches for these.
      event_.description = {};
      event_.before = {};
    }
    if (carries_document()) document_ = change.document;
    if (document_ && !route.fields.changes_nothing()) {
      buffers.document.clear();
      route.fields.apply(*document_, buffers.document);
      document_ = Document(buffers.document);
    }
  }

  [[nodiscard]] Result<> check_images() const {
    if (log_.images != Images::required || !has_images()) return {};
    if (!event_.before.is_container()) return missing_image("before");
    const bool has_after = document_ && change_.provenance == Provenance::exact;
    if (change_.kind == Kind::update && !has_after) return missing_image("after");
    return {};
  }

  void write_event(std::string& out) const {
    Appender message(out);
    message.value("txnNumber", event_.transaction);
    message.value("lsid", event_.session);
    write_new_name(message);
    write_id(message);
    message.text("operationType", name_of(change_.kind));
    message.value("clusterTime", event_.cluster_time);
    message.value("collectionUUID", event_.collection_uuid);
    write_wall_time(message);
    if (carries_document()) {
      message.value("fullDocument", document_ ? document_->as_value() : bson::Value{Type::null});
    }
    write_name(message);
    if (change_.id) write_key(message);
    if (change_.kind == Kind::update && event_.description) {
      route_.fields.apply_to_description(event_.description.as_document(), later(),
                                         message.begin(Type::document, "updateDescription"));
    }
    write_before(message);
    write_reason(message);
    open_meta(message).close();
    message.close();
  }

  void write_document(std::string& out) const {
    // It was gone when it was looked up, and its delete follows.
    if (carries_document() && !document_) return;
    Appender message(out);
    const Document fields = document_.value_or(Document());
    const bool has_own_meta = static_cast<bool>(fields["meta"]);
    if (!document_) {
      message.value("_id", change_.id);
    } else if (!has_own_meta) {
      out += fields.bytes().substr(4, fields.bytes().size() - 5);
    } else {
      for (const Element& field : fields) {
        if (field.name != "meta") out += field.bytes;
      }
    }
    Appender meta = open_meta(message);
    write_id(meta);
    meta.text("operationType", name_of(change_.kind));
    write_wall_time(meta);
    write_name(meta);
    write_new_name(meta);
    write_reason(meta);
    if (has_own_meta) {
      for (const Element& field : fields) {
        if (field.name == "meta") meta.value("shadowed", field.value);
      }
    }
    meta.close();
    message.close();
  }

 private:
  [[nodiscard]] bool carries_document() const { return change_.kind <= Kind::replace; }

  /// Whether the event behind it replaced a version of the document.
  [[nodiscard]] bool has_images() const {
    return is_events_own_ && change_.kind >= Kind::update && change_.kind <= Kind::remove;
  }

  [[nodiscard]] Document later() const { return change_.document.value_or(Document()); }

  [[nodiscard]] Failure missing_image(std::string_view which) const {
    const auto& [database, collection] = route_.source;
    return halt(
        fmt::format("images are required, and a change in {} has no image of its document {} it",
                    route_.source.text(), which),
        fmt::format("run db.getSiblingDB({:?}).runCommand({{collMod: {:?}, "
                    "changeStreamPreAndPostImages: {{enabled: true}}}}), which holds for later "
                    "changes only; to accept the gap, run once with images: true",
                    database, collection));
  }

  void write_id(Appender& message) const {
    // A token repeats the event's key, with a shard key's values, and names one message only.
    if (is_events_own_ && !event_.has_shard_key()) return message.value("_id", event_.token);
    std::string& text = buffers_.id;
    text = change_.order_key.empty() ? stamp_.view() : change_.order_key;
    const XXH128_hash_t digest = subject_digest();
    text += '-';
    text += HexPair(digest.high64, digest.low64).view();
    Appender id = message.open("_id");
    id.text("_data", text);
    id.close();
  }

  /// Tells apart the messages of one event or one copy, by nothing that they do not show.
  [[nodiscard]] XXH128_hash_t subject_digest() const {
    // A copy that goes on after a crash may find another version, which is no repeat.
    const bool is_copied = change_.provenance == Provenance::copy && document_;
    const std::string_view subject = is_copied ? document_->bytes() : change_.id.bytes;
    XXH64_hash_t seed = std::to_underlying(change_.id.type);
    for (const std::string_view part : std::array<std::string_view, 3>{
             name_of(change_.kind), route_.source.database, route_.source.collection}) {
      seed = XXH3_64bits_withSeed(part.data(), part.size(), seed);
    }
    return XXH3_128bits_withSeed(subject.data(), subject.size(), seed);
  }

  void write_wall_time(Appender& message) const {
    if (event_.wall_time) return message.value("wallTime", event_.wall_time);
    message.number(Type::date, "wallTime", std::int64_t{change_.time.time_since_epoch().count()});
  }

  void write_new_name(Appender& message) const {
    if (change_.kind == Kind::rename) message.value("to", event_.new_name);
  }

  void write_name(Appender& message) const {
    if (change_.kind == Kind::rename && is_events_own_) return message.value("ns", event_.name);
    Appender name = message.open("ns");
    name.text("db", route_.source.database);
    name.text("coll", route_.source.collection);
    name.close();
  }

  void write_key(Appender& message) const {
    if (is_events_own_ && route_.stages.empty() && event_.has_shard_key()) {
      return route_.fields.apply_to_key(event_.key.as_document(), later(),
                                        message.begin(Type::document, "documentKey"));
    }
    Appender key = message.open("documentKey");
    key.value("_id", change_.id);
    key.close();
  }

  void write_before(Appender& message) const {
    constexpr std::string_view name = "fullDocumentBeforeChange";
    if (log_.images == Images::none || !has_images()) return;
    if (!event_.before.is_container()) return message.value(name, {Type::null});
    route_.fields.apply(event_.before.as_document(), message.begin(Type::document, name));
  }

  void write_reason(Appender& message) const {
    if (change_.kind == Kind::resync) message.text("reason", change_.reason);
  }

  [[nodiscard]] Appender open_meta(Appender& message) const {
    Appender meta = message.open("meta");
    meta.text("stamp", stamp_.view());
    meta.text("document", name_of(change_.provenance));
    return meta;
  }

  const LogChange& change_;
  const Route& route_;
  const LogConfig& log_;
  Buffers& buffers_;
  EventFields event_;
  bool is_events_own_;  ///< The message says what its event does.
  HexPair stamp_;
  std::optional<Document> document_;  ///< After the rules.
};

}  // namespace

Result<> append_message(const LogChange& change, const Route& route, const LogConfig& log,
                        std::string& out) {
  thread_local Buffers buffers;
  const MessageWriter writer(change, route, log, buffers);
  LC_TRY(writer.check_images());
  if (log.format == LogFormat::event) {
    writer.write_event(out);
  } else {
    writer.write_document(out);
  }
  return {};
}

}  // namespace leafcutter::formats
