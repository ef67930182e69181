#include "sinks/elasticsearch/replies.h"

#include <simdjson.h>

#include "clients/http.h"

namespace leafcutter::search {
namespace {

namespace ondemand = simdjson::ondemand;

simdjson::padded_string_view padded(std::string& body) {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  return simdjson::padded_string_view(body.data(), body.size(), body.capacity());
}

/// Empty unless it is a string of valid Unicode.
std::string text_of(simdjson::simdjson_result<ondemand::value> value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

ItemFault read_fault(ondemand::object error) {
  ItemFault fault;
  for (auto field : error) {
    const std::string_view name = field.escaped_key();
    if (name == "type") fault.type = text_of(field.value());
    if (name == "reason") fault.reason = text_of(field.value());
    if (name == "caused_by") fault.inner_reason = text_of(field.value()["reason"]);
  }
  return fault;
}

std::optional<ItemFault> read_item(ondemand::object result) {
  std::optional<ItemFault> fault;
  std::int64_t status = 0;
  for (auto field : result) {
    const std::string_view name = field.escaped_key();
    if (name == "status") status = field.value();
    if (name == "error") fault = read_fault(field.value());
  }
  if (fault) fault->status = static_cast<int>(status);
  return fault;
}

}  // namespace

std::string bulk_path() {
  return "/_bulk?filter_path=" +
         http::escape(
             "error,errors,items.*.status,items.*.error.type,items.*.error.reason,"
             "items.*.error.caused_by.reason");
}

Result<std::vector<ItemFault>> faults_of_bulk(std::string& body, std::size_t items) {
  std::vector<ItemFault> faults;
  if (body.starts_with(R"({"errors":false)")) return faults;
  try {
    ondemand::parser parser;
    ondemand::document reply = parser.iterate(padded(body));
    std::size_t count = 0;
    for (ondemand::object item : reply["items"]) {
      for (auto action : item) {
        if (std::optional<ItemFault> fault = read_item(action.value())) {
          fault->item = count;
          faults.push_back(*std::move(fault));
        }
      }
      ++count;
    }
    if (count == items) return faults;
  } catch (const simdjson::simdjson_error&) {
    return unreadable_reply();
  }
  return unreadable_reply();
}

Result<std::vector<std::optional<std::string_view>>> sources_of_mget(std::string& body,
                                                                     std::size_t items,
                                                                     std::string_view target) {
  std::vector<std::optional<std::string_view>> sources;
  try {
    ondemand::parser parser;
    ondemand::document reply = parser.iterate(padded(body));
    for (ondemand::object entry : reply["docs"]) {
      std::optional<std::string_view>& source = sources.emplace_back();
      for (auto field : entry) {
        const std::string_view name = field.escaped_key();
        if (name == "error") {
          ItemFault fault = read_fault(field.value());
          fault.status = fault.type == "security_exception" ? 403 : 500;
          return Failure(meaning_of(fault, target));
        }
        if (name == "found" && bool(field.value()) && !source) source = "{}";
        if (name == "_source") source = std::string_view(field.value().raw_json());
      }
    }
  } catch (const simdjson::simdjson_error&) {
    return unreadable_reply();
  }
  if (sources.size() != items) return unreadable_reply();
  return sources;
}

Field find_field(std::string_view object, std::string_view name) {
  if (!object.contains(name)) return Field::absent;
  std::string copy(object);
  ondemand::parser parser;
  ondemand::document document;
  bool is_null = false;
  if (parser.iterate(padded(copy)).get(document) != simdjson::SUCCESS ||
      document[name].is_null().get(is_null) != simdjson::SUCCESS) {
    return Field::absent;
  }
  return is_null ? Field::null : Field::set;
}

}  // namespace leafcutter::search
