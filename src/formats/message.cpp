#include "formats/message.h"

#include "bson/appender.h"
#include "bson/key.h"
#include "formats/debezium.h"
#include "formats/keyed_message.h"
#include "formats/row.h"
#include "formats/ruled_change.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::Document;
using bson::Element;
using bson::Type;

bson::Value or_null(const std::optional<Document>& document) {
  return document ? document->as_value() : bson::Value{Type::null};
}

/// Lays a change out in the log's format.
class MessageWriter : RuledChange {
 public:
  using RuledChange::check_images;
  using RuledChange::RuledChange;

  void write(std::string& out) const {
    if (log().is_keyed) return write_keyed(out);
    if (is(LogFormat::row)) return write_row(*this, out);
    // It was gone when it was looked up, and its delete follows.
    if (is(LogFormat::document) && carries_document() && !document()) return;
    Appender message(out);
    if (is(LogFormat::event)) write_event(message);
    if (is(LogFormat::document)) write_document(message, out);
    if (is(LogFormat::debezium) && change().id) write_debezium_envelope(*this, message);
    write_meta(message.open("meta"));
    message.close();
  }

 private:
  [[nodiscard]] bool is(LogFormat format) const { return log().format == format; }
  [[nodiscard]] bool is(Kind kind) const { return change().kind == kind; }

  void write_event(Appender& message) const {
    message.value("txnNumber", event().transaction);
    message.value("lsid", event().session);
    write_new_name(message);
    write_id(message);
    write_operation(message);
    message.value("clusterTime", event().cluster_time);
    // The connector does not ask for expanded events, so its consumers know nothing of theirs.
    if (!log().is_keyed) message.value("collectionUUID", event().collection_uuid);
    write_wall_time(message);
    if (carries_document()) message.value("fullDocument", or_null(document()));
    write_name(message);
    write_key("documentKey", message);
    write_description(message);
    if (wants_before()) message.value("fullDocumentBeforeChange", or_null(before()));
    write_reason(message);
  }

  void write_description(Appender& message) const {
    const std::optional<Document> fields = description();
    if (!fields) return;
    Appender written = message.open("updateDescription");
    for (const Element& field : *fields) {
      if (!log().is_keyed || field.name != "disambiguatedPaths") {
        written.value(field.name, field.value);
      }
    }
    written.close();
  }

  /// As the connector's copy_existing makes it.
  void write_copy_event(Appender& message) const {
    Appender id = message.open("_id");
    id.value("_id", change().id);
    id.number(Type::boolean, "copyingData", true);
    id.close();
    write_operation(message);
    write_key("documentKey", message);
    message.value("fullDocument", or_null(document()));
    write_name(message);
  }

  void write_document(Appender& message, std::string& out) const {
    if (!document()) return message.value("_id", change().id);
    for (const Element& field : *document()) {
      if (field.name != "meta") out += field.bytes;
    }
  }

  void write_meta(Appender meta) const {
    write_ours(meta);
    if (!is(LogFormat::event)) {
      write_id(meta);
      write_operation(meta);
      write_wall_time(meta);
      write_name(meta);
      write_new_name(meta);
      write_reason(meta);
    }
    write_share(meta);
    // An envelope does not say which document was deleted.
    if (is(LogFormat::debezium) && change().id) write_debezium_key(change().id, meta.open("key"));
    if (is(LogFormat::document)) {
      for (const Element& field : document().value_or(Document())) {
        if (field.name == "meta") meta.value("shadowed", field.value);
      }
    }
    meta.close();
  }

  [[nodiscard]] bool has_keyed_value() const {
    if (is(LogFormat::event) || is(Kind::resync)) return true;
    return is(LogFormat::debezium) ? static_cast<bool>(change().id) : document().has_value();
  }

  [[nodiscard]] bool has_tombstone() const {
    // The connector takes every event without a document for a delete, keyed as the event is.
    const bool is_about_collection = is(Kind::drop) || is(Kind::rename);
    return log().tombstones &&
           (is(Kind::remove) || (is(LogFormat::document) && is_about_collection));
  }

  void write_keyed(std::string& out) const {
    // A foreign id does not show its key, so no tombstone can reach that.
    if ((!has_keyed_value() && !has_tombstone()) || bson::foreign_key_of(change().id)) return;
    Appender message(out);
    write_ours(message);
    message.value(keyed::id, change().id);
    write_keyed_key(message);
    if (has_keyed_value()) write_keyed_value(message);
    if (has_tombstone()) message.value(keyed::tombstone, {Type::null});
    if (is(Kind::resync)) message.value(keyed::resync, {Type::null});
    message.close();
  }

  void write_keyed_key(Appender& message) const {
    if (change().id) {
      const bool is_whole_key =
          !log().tombstones && log().key == LogKey::document_key && !is(LogFormat::debezium);
      if (is_whole_key && shows_shard_key()) write_key(keyed::key, message);
      return;
    }
    Appender key = message.open(keyed::key);
    if (is(Kind::resync)) {
      write_name(key);
      write_share(key);
    } else {
      write_id(key);
    }
    key.close();
  }

  void write_keyed_value(Appender& message) const {
    if (is(LogFormat::document) && document()) {
      return message.value(keyed::value, document()->as_value());
    }
    Appender value = message.open(keyed::value);
    if (is(LogFormat::debezium) && change().id) {
      write_debezium_envelope(*this, value);
    } else if (is_copy() && is(Kind::insert)) {
      write_copy_event(value);
    } else {
      write_event(value);
      write_share(value);
    }
    value.close();
  }
};

}  // namespace

Result<> append_message(const LogChange& change, const Route& route, const LogConfig& log,
                        std::string& out) {
  const MessageWriter writer(change, route, log);
  LC_TRY(writer.check_images());
  writer.write(out);
  return {};
}

}  // namespace leafcutter::formats
