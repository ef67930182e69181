#include "sinks/elasticsearch/layout.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/elasticsearch/stored_form.h"

namespace leafcutter::search {
namespace {

// The first value of a field decides its type for good, so each type must take what may follow:
// a whole number is a double, a boolean is a keyword, and what is malformed is passed over. Only
// the exact spelling of a BSON date is taken for one.
constexpr std::string_view default_mappings = R"({
  "dynamic_date_formats": ["uuuu-MM-dd'T'HH:mm:ss.SSS'Z'"],
  "dynamic_templates": [
    {"leafcutter_strings": {"match_mapping_type": "string", "mapping": {
      "type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}}},
    {"leafcutter_whole_numbers": {"match_mapping_type": "long", "mapping": {
      "type": "double", "ignore_malformed": true,
      "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}}},
    {"leafcutter_fractions": {"match_mapping_type": "double", "mapping": {
      "type": "double", "ignore_malformed": true}}},
    {"leafcutter_dates": {"match_mapping_type": "date", "mapping": {
      "type": "date", "format": "strict_date_optional_time||epoch_millis", "ignore_malformed": true,
      "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}}},
    {"leafcutter_booleans": {"match_mapping_type": "boolean", "mapping": {
      "type": "keyword", "ignore_above": 1024}}}
  ]})";

constexpr std::string_view default_settings =
    R"({"mapping.total_fields.limit": 10000, "mapping.depth.limit": 200})";

bson::OwnedDocument parse(std::string_view json) {
  return bson::from_plain_json(json).value_or(bson::OwnedDocument());
}

/// What is in `settings` already stays.
void add_settings(bson::Document nested, const std::string& prefix, Settings& settings) {
  for (const auto& [name, value, bytes] : nested) {
    const std::string path = prefix + std::string(name);
    if (value.type == bson::Type::document) {
      add_settings(value.as_document(), path + '.', settings);
    } else {
      settings.try_emplace(path.starts_with("index.") ? path : "index." + path, value);
    }
  }
}

/// A dynamic template is a document with one field, its name.
bool has_namesake(bson::Document templates, bson::Value other) {
  for (const bson::Element& each : templates) {
    for (const bson::Element& named : each.value.as_document()) {
      if (other[named.name]) return true;
    }
  }
  return false;
}

/// As the server gives a setting back: every scalar as text, and here with the keys in order.
std::string normal_form(bson::Value value) {
  if (value.type == bson::Type::string) return std::string(value.as_string());
  if (!value.is_container()) return bson::to_plain_json(value);
  std::map<std::string_view, std::string> members;
  for (const bson::Element& each : value.as_document())
    members[each.name] = normal_form(each.value);
  std::string text;
  for (const auto& [name, member] : members) text += fmt::format("{:?}:{:?},", name, member);
  return text;
}

}  // namespace

// The first of the dynamic templates that matches wins, so those of `upper` come first.
bson::OwnedDocument merge_mappings(bson::Document upper, bson::Document lower) {
  bson::Builder merged;
  for (const auto& [name, value, bytes] : upper) {
    if (name != "_meta" && !lower[name]) merged.value(name, value);
  }
  for (const auto& [name, value, bytes] : lower) {
    const bson::Document over = upper[name].as_document();
    if (name == "dynamic_templates") {
      merged.open_array(name);
      for (const bson::Element& each : over) merged.value("", each.value);
      for (const bson::Element& each : value.as_document()) {
        if (!has_namesake(over, each.value)) merged.value("", each.value);
      }
      merged.close();
    } else if (name == "properties") {
      merged.open(name).splice(over);
      for (const bson::Element& field : value.as_document()) {
        if (!over[field.name]) merged.value(field.name, field.value);
      }
      merged.close();
    } else {
      merged.value(name, upper[name] ? upper[name] : value);
    }
  }
  return merged.finish();
}

Layout::Layout(const SearchSinkConfig& own) : defaults(parse(default_mappings)) {
  const bson::OwnedDocument written = parse(own.mappings);
  add_settings(parse(own.settings).view(), "", own_settings);
  const std::string text = normal_form(written.view().as_value()) + '\n' +
                           normal_form(settings_to_change(own_settings, {}).view().as_value());
  fingerprint = fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));

  // For so long, a write that timed out cannot revive a document that has been deleted since.
  add_settings(parse(R"({"gc_deletes": "10m"})").view(), "", own_settings);
  settings = own_settings;
  add_settings(parse(default_settings).view(), "", settings);

  bson::Builder key;
  key.open("properties").open(key_field).text("type", "object").boolean("enabled", false);
  own_mappings = merge_mappings(written.view(), key.finish().view());
  mappings = merge_mappings(own_mappings.view(), defaults.view());
  meta = bson::OwnedDocument(written["_meta"].as_document());
}

bson::OwnedDocument Layout::with_fields_of(bson::Document other) const {
  bson::Builder result;
  for (const auto& [name, value, bytes] : mappings.view()) {
    result.value(name, name == "properties" && other[name] ? other[name] : value);
  }
  return result.finish();
}

Settings Layout::settings_around(bson::Document actual) const {
  Settings wanted = settings;
  std::erase_if(wanted, [&](const auto& setting) {
    return actual[setting.first] && !own_settings.contains(setting.first);
  });
  return wanted;
}

bson::OwnedDocument settings_to_change(const Settings& wanted, bson::Document actual) {
  bson::Builder changed;
  for (const auto& [name, value] : wanted) {
    if (!actual[name] || normal_form(actual[name]) != normal_form(value.view())) {
      changed.value(name, value.view());
    }
  }
  return changed.finish();
}

}  // namespace leafcutter::search
