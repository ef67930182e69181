#include "sinks/redis/stored_form.h"

#include <algorithm>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "bson/spelling.h"
#include "sinks/mongodb/stored_form.h"

namespace leafcutter::redis {
namespace {

constexpr std::string_view marking_name = R"("deleted_at":")";

/// `member` goes on to the closing brace.
void append_member(std::string& object, std::string_view member) {
  object.pop_back();
  if (object.back() != '{') object += ',';
  object += member;
}

/// One that was stored before deletes were soft may have a `deleted_at` of its own.
bson::OwnedDocument without_marking(bson::Document stored, bool has_marking) {
  bson::Builder rest;
  for (const auto& [name, value, bytes] : stored) {
    if (name != mongo_sink::deleted_at_field) {
      rest.value(name, value);
    } else if (!has_marking) {
      rest.value(mongo_sink::escaped_path(name), value);
    }
  }
  return rest.finish();
}

std::optional<std::string> rewritten(std::string_view value, const FieldRules* redaction,
                                     bool is_soft) {
  std::optional<bson::OwnedDocument> document = bson::from_plain_json(value);
  if (!document) return std::nullopt;
  const bool has_marking = is_soft && is_marked(value);
  if (is_soft) document = without_marking(document->view(), has_marking);
  if (redaction != nullptr) document = mongo_sink::redacted(document->view(), *redaction, is_soft);
  std::string text = bson::to_plain_json(document->view().as_value());
  if (has_marking) append_member(text, value.substr(value.size() - marking_bytes + 1));
  return text;
}

}  // namespace

void append_value(bson::Document document, Deletes deletes, std::string& out) {
  const auto may_clash = [](const bson::Element& field) {
    return field.name.ends_with(mongo_sink::deleted_at_field);
  };
  if (deletes == Deletes::soft && std::ranges::any_of(document, may_clash)) {
    bson::append_plain_json(mongo_sink::soft_form(document, std::nullopt).view().as_value(), out);
  } else {
    bson::append_plain_json(document.as_value(), out);
  }
}

void mark_as_deleted(std::string& value, WallTime time) {
  append_member(value, marking_name);
  value.append(bson::iso_date(time.time_since_epoch().count())).append("\"}");
}

bool is_marked(std::string_view value) {
  if (value.size() < marking_bytes) return false;
  // Inside a string the quotes would be escaped, and behind a nested field more braces would close.
  const std::string_view end = value.substr(value.size() - marking_bytes);
  return (end.front() == ',' || end.front() == '{') && end.substr(1).starts_with(marking_name) &&
         end.ends_with("Z\"}");
}

std::optional<std::string> amended(std::string_view value, const Write& write, Deletes deletes) {
  const bool is_plain = write.redaction == nullptr && value.starts_with("{\"") &&
                        value.ends_with('}') && !value.contains(R"("deleted_at")");
  std::optional<std::string> text =
      is_plain ? std::string(value) : rewritten(value, write.redaction, deletes == Deletes::soft);
  if (text && write.deleted_at && !is_marked(*text)) mark_as_deleted(*text, *write.deleted_at);
  return text;
}

}  // namespace leafcutter::redis
