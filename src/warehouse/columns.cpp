#include "warehouse/columns.h"

#include <fmt/format.h>

#include <utility>

#include "bson/spelling.h"
#include "config/field_path.h"

namespace leafcutter::warehouse {
namespace {

std::string string_literal(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    if (c == '\n' || c == '\r') {
      literal += c == '\n' ? "\\n" : "\\r";
      continue;
    }
    if (c == '\'' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '\'';
}

}  // namespace

std::vector<TypedPath> typed_paths(std::span<const Column> columns) {
  std::vector<TypedPath> typed;
  for (const Column& column : columns) {
    Path path;
    for (const std::string_view name : field_path::segments(column.path)) {
      path.push_back(plain_name(name));
    }
    typed.push_back({std::move(path), column.type});
  }
  return typed;
}

std::string plain_name(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const std::size_t size = bson::character_size(name);
    plain += size > 0 ? std::string(name.substr(0, size))
                      : fmt::format("\\x{:02x}", static_cast<unsigned char>(name.front()));
    name.remove_prefix(size > 0 ? size : 1);
  }
  return plain;
}

// Subscripts, because a JSONPath cannot spell every name.
std::string value_at(std::string_view root, const Path& path) {
  std::string value(root);
  for (const std::string& name : path) value += '[' + string_literal(name) + ']';
  return value;
}

// These check the type themselves, so they do not depend on how strict an engine's converters are.
std::string shown_as(ColumnType type, std::string_view value) {
  switch (type) {
    case ColumnType::string:
      return fmt::format(R"(IF(STARTS_WITH(TO_JSON_STRING({0}), '"'), JSON_VALUE({0}), NULL))",
                         value);
    case ColumnType::integer:
      return fmt::format(
          "IF(SAFE.INT64({0}) = SAFE_CAST(TO_JSON_STRING({0}) AS FLOAT64), SAFE.INT64({0}), NULL)",
          value);
    case ColumnType::number:
      return fmt::format("SAFE_CAST(JSON_VALUE({}) AS FLOAT64)", value);
    case ColumnType::boolean:
      return fmt::format(
          "CASE TO_JSON_STRING({}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END", value);
    case ColumnType::timestamp:
      return fmt::format(
          "IF(JSON_VALUE({0}) LIKE '____-__-__T__:__:__.___Z' AND JSON_VALUE({0}) >= '0001', "
          "SAFE_CAST(JSON_VALUE({0}) AS TIMESTAMP), NULL)",
          value);
    case ColumnType::json:
      return fmt::format("IF(JSON_TYPE({0}) = 'null', NULL, {0})", value);
  }
  std::unreachable();
}

std::string elements_of(std::string_view value) {
  return fmt::format("JSON_QUERY_ARRAY(IF(JSON_TYPE({0}) = 'array', {0}, NULL))", value);
}

}  // namespace leafcutter::warehouse
