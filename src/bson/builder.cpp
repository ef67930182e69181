#include "bson/builder.h"

#include <array>
#include <charconv>

namespace leafcutter::bson {

template <class Number>
Builder& Builder::append(Number number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

Builder::Builder(Type root) { begin_container(root); }

void Builder::begin_element(Type type, std::string_view name) {
  bytes_ += static_cast<char>(type);
  if (Container& container = open_.back(); container.is_array) {
    std::array<char, 10> digits{};
    bytes_.append(digits.begin(),
                  std::to_chars(digits.begin(), digits.end(), container.count++).ptr);
  } else {
    bytes_ += name;
  }
  bytes_ += '\0';
}

Builder& Builder::begin_container(Type type) {
  open_.push_back({.offset = bytes_.size(), .is_array = type == Type::array});
  return append(std::uint32_t{0});
}

Builder& Builder::value(std::string_view name, Value content) {
  if (content) {
    begin_element(content.type, name);
    bytes_ += content.bytes;
  }
  return *this;
}

Builder& Builder::text(std::string_view name, std::string_view content) {
  begin_element(Type::string, name);
  append(static_cast<std::uint32_t>(content.size() + 1));
  bytes_ += content;
  return append('\0');
}

Builder& Builder::boolean(std::string_view name, bool content) {
  begin_element(Type::boolean, name);
  return append(content);
}

Builder& Builder::int32(std::string_view name, std::int32_t content) {
  begin_element(Type::int32, name);
  return append(content);
}

Builder& Builder::int64(std::string_view name, std::int64_t content) {
  begin_element(Type::int64, name);
  return append(content);
}

Builder& Builder::float64(std::string_view name, double content) {
  begin_element(Type::float64, name);
  return append(content);
}

Builder& Builder::date(std::string_view name, WallTime content) {
  begin_element(Type::date, name);
  return append(std::int64_t{content.time_since_epoch().count()});
}

Builder& Builder::timestamp(std::string_view name, std::uint64_t content) {
  begin_element(Type::timestamp, name);
  return append(content);
}

Builder& Builder::binary(std::string_view name, std::string_view content, std::uint8_t subtype) {
  begin_element(Type::binary, name);
  append(static_cast<std::uint32_t>(content.size())).append(subtype);
  bytes_ += content;
  return *this;
}

Builder& Builder::document(std::string_view name, Document content) {
  return value(name, content.as_value());
}

Builder& Builder::array(std::string_view name, Document content) {
  return value(name, content.as_array());
}

Builder& Builder::splice(Document content) {
  for (const Element& element : content) value(element.name, element.value);
  return *this;
}

Builder& Builder::open(std::string_view name) {
  begin_element(Type::document, name);
  return begin_container(Type::document);
}

Builder& Builder::open_array(std::string_view name) {
  begin_element(Type::array, name);
  return begin_container(Type::array);
}

Builder& Builder::close() {
  append('\0');
  const std::size_t offset = open_.back().offset;
  const auto length = static_cast<std::uint32_t>(bytes_.size() - offset);
  std::memcpy(&bytes_[offset], &length, sizeof length);
  open_.pop_back();
  return *this;
}

OwnedDocument Builder::finish() {
  while (!open_.empty()) close();
  return OwnedDocument(std::move(bytes_));
}

}  // namespace leafcutter::bson
