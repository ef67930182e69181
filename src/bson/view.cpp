#include "bson/view.h"

#include <bson/bson.h>

#include <cmath>

namespace leafcutter::bson {
namespace {

// Above the 200 levels that a server accepts.
constexpr int deepest = 256;

// Not bson_validate, which refuses the invalid UTF-8 that a server stores.
bool is_well_formed(std::string_view bytes, int depth) {
  bson_t document;
  bson_iter_t at;
  if (depth > deepest ||
      !bson_init_static(&document, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                        bytes.size()) ||
      !bson_iter_init(&at, &document)) {
    return false;
  }
  while (bson_iter_next(&at)) {
  }
  if (at.err_off != 0) return false;
  for (const Element& element : Document(bytes)) {
    if (element.value.is_container() && !is_well_formed(element.value.bytes, depth + 1)) {
      return false;
    }
    if (element.value.type == Type::code_with_scope) {
      const std::string_view code = element.value.bytes.substr(4);
      const std::string_view scope = code.substr(encoded_size(Type::code, &code.front()));
      if (!is_well_formed(scope, depth + 1)) return false;
    }
  }
  return true;
}

}  // namespace

std::int64_t Value::as_integer() const {
  switch (type) {
    case Type::int32:
      return load<std::int32_t>(&bytes.front());
    case Type::int64:
    case Type::date:
    case Type::timestamp:
      return load<std::int64_t>(&bytes.front());
    case Type::boolean:
      return bytes.front() != 0 ? 1 : 0;
    case Type::float64: {
      const auto number = load<double>(&bytes.front());
      return std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number) : 0;
    }
    default:
      return 0;
  }
}

std::optional<Document> Document::parse(std::string_view bytes) {
  if (bytes.size() < empty_bytes.size() || !is_well_formed(bytes, 0)) return std::nullopt;
  return Document(bytes);
}

}  // namespace leafcutter::bson
