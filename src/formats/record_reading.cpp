#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "bson/appender.h"
#include "bson/builder.h"
#include "bson/json_reader.h"
#include "bson/key.h"
#include "formats/debezium.h"
#include "formats/record.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::Document;
using bson::Element;
using bson::JsonForm;
using bson::OwnedValue;
using bson::Type;
using bson::Value;

/// Missing if the text cannot be read. The view lasts until `bytes` changes.
Value read_value(std::string_view json, std::string& bytes) {
  bytes.clear();
  const Type type = bson::append_value_of_json(json, bytes).value_or(Type::missing);
  return {type, bytes};
}

/// The one field of a document, if that is its name.
Value only_field(Value object, std::string_view name) {
  if (object.type != Type::document) return {};
  auto at = object.as_document().begin();
  const Element first = *at;
  return first.value && first.name == name && ++at == Document::end() ? first.value : Value();
}

bool can_be_id(Value value) {
  const Type type = value.type;
  return value && type != Type::array && type != Type::regex && type != Type::undefined;
}

/// Of a record that somebody else wrote. Missing if its key is not the one that we would give it,
/// or could be that of several ids.
OwnedValue id_of_key(std::string_view text, Value key, const LogConfig& log) {
  std::string bytes;
  Value id;
  if (log.format == LogFormat::debezium) {
    id = read_value(only_field(key, "id").as_string(), bytes);
  } else if (log.key == LogKey::document_key && log.json != JsonForm::plain &&
             log.json != JsonForm::simplified) {
    id = only_field(key, "_id");
  }
  return can_be_id(id) && record_key(id, log, {}) == text ? OwnedValue(id) : OwnedValue();
}

OwnedValue stand_in_for(std::string_view key) {
  const XXH128_hash_t digest = XXH3_128bits(key.data(), key.size());
  const std::string_view bytes(reinterpret_cast<const char*>(&digest), sizeof digest);
  return bson::foreign_id(bson::Builder().binary("", bytes).finish()[""]);
}

Failure reject(std::string reason) { return Failure({Remedy::reject, std::move(reason)}); }

Result<> append_object(std::string_view json, std::string& out) {
  LC_ASSIGN(const Type type, bson::append_value_of_json(json, out));
  if (type != Type::document) return reject("it is no JSON object");
  return {};
}

bool fits_event(const Element& field) {
  constexpr std::array<std::string_view, 6> objects{"_id",         "ns",   "to",
                                                    "documentKey", "lsid", "updateDescription"};
  const Type type = field.value.type;
  if (field.name == "operationType") return type == Type::string;
  if (field.name == "clusterTime") return type == Type::timestamp;
  if (field.name == "wallTime") return type == Type::date;
  if (field.name == "txnNumber") return type == Type::int64 || type == Type::int32;
  if (field.name == "fullDocument" || field.name == "fullDocumentBeforeChange") {
    return type == Type::document || type == Type::null;
  }
  return type == Type::document || !std::ranges::contains(objects, field.name);
}

Result<> check_event(Document event) {
  for (const Element& field : event) {
    // Only names of the list above can fail, so this quotes nothing of the record's own.
    if (!fits_event(field)) return reject(fmt::format("its \"{}\" has the wrong type", field.name));
  }
  const std::string_view operation = event["operationType"].as_string();
  if (operation.empty()) return reject("it has no \"operationType\"");
  if ((operation == "insert" || operation == "replace") && !event["fullDocument"].is_container()) {
    return reject("it has no document");
  }
  return {};
}

Result<> append_event(std::string_view value, LogFormat format, std::string& out) {
  if (format == LogFormat::event) return append_object(value, out);
  Appender event(out);
  if (format == LogFormat::document) {
    event.text("operationType", "replace");
    LC_TRY(append_object(value, event.begin(Type::document, "fullDocument")));
  } else {
    thread_local std::string envelope;
    // One huge document must not cost its memory for ever.
    if (envelope.capacity() > 4 * mebibyte) std::string().swap(envelope);
    envelope.clear();
    LC_TRY(append_object(value, envelope));
    LC_TRY(write_event_of_envelope(Document(envelope), event));
  }
  event.close();
  return {};
}

}  // namespace

std::optional<OwnedValue> id_of_record(const TopicRecord& record, const LogConfig& log) {
  thread_local std::string bytes;
  if (!record.id.empty()) {
    const Value id = read_value(record.id, bytes);
    return can_be_id(id) ? OwnedValue(id) : stand_in_for(record.key);
  }
  const Value key = read_value(record.key, bytes);
  if (only_field(only_field(key, "_id"), "_data").type == Type::string) return std::nullopt;
  OwnedValue id = id_of_key(record.key, key, log);
  return id ? std::move(id) : stand_in_for(record.key);
}

Result<> append_event_of_record(std::string_view value, const LogConfig& log, std::string& out) {
  const std::size_t start = out.size();
  Result<> outcome = append_event(value, log.format, out);
  if (outcome) outcome = check_event(Document(std::string_view(out).substr(start)));
  if (outcome) return {};
  out.resize(start);
  return reject("the record cannot be read: " + outcome.error().message);
}

}  // namespace leafcutter::formats
