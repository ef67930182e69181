#include "formats/debezium.h"

#include <fmt/format.h>

#include <chrono>

#include "bson/java_json.h"
#include "bson/json_reader.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::Document;
using bson::Element;
using bson::JavaStyle;
using bson::JsonForm;
using bson::Type;
using bson::Value;

constexpr Value null{Type::null};

void write_json(std::string_view name, std::optional<Document> document, JavaStyle style,
                Appender& parent) {
  if (!document) return parent.value(name, null);
  parent.written_text(
      name, [&](std::string& out) { bson::append_java_json(document->as_value(), style, out); });
}

Value null_if_empty(Value list) { return list.as_document().empty() ? null : list; }

void write_truncations(Document truncations, Appender& description) {
  if (truncations.empty()) return description.value("truncatedArrays", null);
  Appender list = description.open("truncatedArrays", Type::array);
  for (const Element& item : truncations) {
    Appender entry = list.open(list.next_index().view());
    entry.value("field", item.value["field"]);
    entry.value("size", item.value["newSize"]);
    entry.close();
  }
  list.close();
}

void write_description(std::optional<Document> fields, JavaStyle style, Appender& envelope) {
  if (!fields) return envelope.value("updateDescription", null);
  // Debezium's legacy mode has the driver's default here.
  if (style.form == JsonForm::legacy) style = {.form = JsonForm::relaxed};
  Appender description = envelope.open("updateDescription");
  description.value("removedFields", null_if_empty((*fields)["removedFields"]));
  write_json("updatedFields", (*fields)["updatedFields"].as_document(), style, description);
  write_truncations((*fields)["truncatedArrays"].as_document(), description);
  description.value("withheldFields", (*fields)["withheldFields"]);
  description.close();
}

void write_source(const RuledChange& ruled, Appender source) {
  const EventFields& event = ruled.event();
  // Unsigned, so that an absurd time from a topic wraps as Java's does.
  const auto time = static_cast<std::uint64_t>(ruled.wall_time().time_since_epoch().count());
  source.text("version", "leafcutter");
  source.text("connector", "mongodb");
  source.text("name", ruled.log().server_name);
  source.number(Type::int64, "ts_ms", time);
  source.text("snapshot", ruled.is_copy() ? "true" : "false");
  source.text("db", ruled.route().source.database);
  source.value("sequence", null);
  source.number(Type::int64, "ts_us", time * 1000);
  source.number(Type::int64, "ts_ns", time * 1'000'000);
  source.text("collection", ruled.route().source.collection);
  const auto increment = static_cast<std::int32_t>(event.cluster_time.as_integer());
  source.number(Type::int32, "ord", event.cluster_time ? increment : -1);
  const bool is_in_transaction = event.session && event.transaction;
  write_json("lsid", is_in_transaction ? std::optional(event.session.as_document()) : std::nullopt,
             {.form = JsonForm::legacy, .is_compact = true}, source);
  source.value("txnNumber", is_in_transaction ? event.transaction : null);
  source.value("wallTime", event.wall_time ? Value{Type::int64, event.wall_time.bytes} : null);
  source.close();
}

std::string_view op_of(const RuledChange& ruled) {
  if (ruled.change().kind == Kind::insert) return ruled.is_copy() ? "r" : "c";
  return ruled.change().kind == Kind::remove ? "d" : "u";
}

bool is_absent(Value value) { return !value || value.type == Type::null; }

Failure unreadable(std::string_view field) {
  return Failure({Remedy::reject, fmt::format("its \"{}\" is not as Debezium writes it", field)});
}

/// Adds the document that the string `field` of `from` holds, if there is one.
Result<> read_json(Value from, std::string_view field, std::string_view name, Appender& parent) {
  const Value text = from[field];
  if (is_absent(text)) return {};
  const Result<Type> type =
      bson::append_value_of_json(text.as_string(), parent.begin(Type::document, name));
  if (type != Type::document) return unreadable(field);
  return {};
}

Result<> read_description(Value from, Appender description) {
  LC_TRY(read_json(from, "updatedFields", "updatedFields", description));
  description.value("removedFields", from["removedFields"].as_document().as_array());
  Appender list = description.open("truncatedArrays", Type::array);
  for (const Element& item : from["truncatedArrays"].as_document()) {
    Appender entry = list.open(list.next_index().view());
    entry.value("field", item.value["field"]);
    entry.value("newSize", item.value["size"]);
    entry.close();
  }
  list.close();
  description.value("withheldFields", from["withheldFields"]);
  description.close();
  return {};
}

/// Empty if the envelope is about no change of a document.
std::string_view operation_of(Value envelope) {
  const std::string_view op = envelope["op"].as_string();
  if (op == "c" || op == "r") return "insert";
  if (op != "u") return op == "d" ? "delete" : "";
  const bool is_whole = is_absent(envelope["updateDescription"]) && !is_absent(envelope["after"]);
  return is_whole ? "replace" : "update";
}

}  // namespace

Document write_debezium_key(Value id, Appender key) {
  const JavaStyle style{.form = JsonForm::relaxed, .is_compact = true};
  key.written_text("id", [&](std::string& out) { bson::append_java_json(id, style, out); });
  return key.close();
}

void write_debezium_envelope(const RuledChange& ruled, Appender& envelope) {
  const JavaStyle style{.form = ruled.log().json, .is_compact = true};
  const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  write_json("before", ruled.before(), style, envelope);
  write_json("after", ruled.document(), style, envelope);
  write_description(ruled.description(), style, envelope);
  write_source(ruled, envelope.open("source"));
  envelope.text("op", op_of(ruled));
  envelope.number(Type::int64, "ts_ms", std::int64_t{now.time_since_epoch().count()});
  envelope.value("transaction", null);
}

Result<> write_event_of_envelope(Document envelope, Appender& event) {
  const Value from = envelope.as_value();
  const Value source = from["source"];
  const std::string_view operation = operation_of(from);
  if (operation.empty()) return unreadable("op");
  if (const Value number = source["txnNumber"]; !is_absent(number)) {
    event.number(Type::int64, "txnNumber", number.as_integer());
  }
  LC_TRY(read_json(source, "lsid", "lsid", event));
  event.text("operationType", operation);
  if (const Value time = source["ts_ms"]; !is_absent(time)) {
    event.number(Type::date, "wallTime", time.as_integer());
  }
  if (operation == "update" && is_absent(from["after"])) event.value("fullDocument", null);
  LC_TRY(read_json(from, "after", "fullDocument", event));
  Appender name = event.open("ns");
  name.value("db", source["db"]);
  name.value("coll", source["collection"]);
  name.close();
  if (const Value description = from["updateDescription"]; !is_absent(description)) {
    LC_TRY(read_description(description, event.open("updateDescription")));
  }
  return read_json(from, "before", "fullDocumentBeforeChange", event);
}

}  // namespace leafcutter::formats
