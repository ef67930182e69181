#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

/// Views into raw BSON. They own nothing, and trust the bytes to be well formed: what a server sent
/// is, and Document::parse checks the rest.
namespace leafcutter::bson {

static_assert(std::endian::native == std::endian::little);

enum class Type : std::uint8_t {
  missing = 0x00,  ///< Not a BSON type: the value of a field that is not there.
  float64 = 0x01,
  string = 0x02,
  document = 0x03,
  array = 0x04,
  binary = 0x05,
  undefined = 0x06,
  object_id = 0x07,
  boolean = 0x08,
  date = 0x09,
  null = 0x0a,
  regex = 0x0b,
  db_pointer = 0x0c,
  code = 0x0d,
  symbol = 0x0e,
  code_with_scope = 0x0f,
  int32 = 0x10,
  timestamp = 0x11,
  int64 = 0x12,
  decimal128 = 0x13,
  max_key = 0x7f,
  min_key = 0xff,
};

template <class Number>
[[nodiscard]] Number load(const char* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

class Document;

/// The accessors give an empty or zero answer for a value of another type, so look-ups chain.
struct Value {
  Type type = Type::missing;
  std::string_view bytes;  ///< As encoded after the field's name.

  explicit operator bool() const { return type != Type::missing; }
  /// The same type and the same bytes. See identity.h for how MongoDB compares `_id`s.
  bool operator==(const Value&) const = default;

  [[nodiscard]] bool is_container() const { return type == Type::document || type == Type::array; }
  /// Of a string, a symbol or code.
  [[nodiscard]] std::string_view as_string() const;
  /// Of a document or an array.
  [[nodiscard]] Document as_document() const;
  /// Of an int32, an int64, a boolean, a date, a timestamp, or a double that fits.
  [[nodiscard]] std::int64_t as_integer() const;
  /// The data of a binary value, without its subtype.
  [[nodiscard]] std::string_view as_binary() const;
  [[nodiscard]] Value operator[](std::string_view name) const;
};

struct Element {
  std::string_view name;
  Value value;
  std::string_view bytes;  ///< Type, name and value, as encoded.
};

/// How many bytes the value of `type` that starts at `bytes` takes.
[[nodiscard]] inline std::size_t encoded_size(Type type, const char* bytes) {
  switch (type) {
    case Type::string:
    case Type::code:
    case Type::symbol:
      return 4 + load<std::uint32_t>(bytes);
    case Type::document:
    case Type::array:
    case Type::code_with_scope:
      return load<std::uint32_t>(bytes);
    case Type::float64:
    case Type::date:
    case Type::timestamp:
    case Type::int64:
      return 8;
    case Type::int32:
      return 4;
    case Type::object_id:
      return 12;
    case Type::boolean:
      return 1;
    case Type::decimal128:
      return 16;
    case Type::binary:
      return 5 + load<std::uint32_t>(bytes);
    case Type::db_pointer:
      return 16 + load<std::uint32_t>(bytes);
    case Type::regex: {
      const std::size_t pattern = std::strlen(bytes) + 1;
      return pattern + std::strlen(bytes + pattern) + 1;
    }
    default:
      return 0;
  }
}

/// A document or an array. Iterating gives every element in order, repeated names included.
class Document {
 public:
  class Iterator {
   public:
    using value_type = Element;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const char* first) { read(first); }

    const Element& operator*() const { return element_; }
    const Element* operator->() const { return &element_; }
    Iterator& operator++() {
      read(element_.bytes.data() + element_.bytes.size());
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !element_.value; }

   private:
    void read(const char* at) {
      element_.value.type = static_cast<Type>(*at);
      if (!element_.value) return;
      element_.name = at + 1;
      const std::size_t head = element_.name.size() + 2;
      element_.value.bytes = {at + head, encoded_size(element_.value.type, at + head)};
      element_.bytes = {at, head + element_.value.bytes.size()};
    }

    Element element_;
  };

  Document() = default;
  explicit Document(std::string_view bytes) : bytes_(bytes) {}

  /// For bytes that may be damaged.
  [[nodiscard]] static std::optional<Document> parse(std::string_view bytes);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return bytes_.size() == empty_bytes.size(); }
  [[nodiscard]] Value as_value() const { return {Type::document, bytes_}; }
  [[nodiscard]] Value as_array() const { return {Type::array, bytes_}; }
  [[nodiscard]] Iterator begin() const { return Iterator(bytes_.data() + 4); }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

  /// The first field of that name.
  [[nodiscard]] Value operator[](std::string_view name) const {
    for (const Element& element : *this) {
      if (element.name == name) return element.value;
    }
    return {};
  }

  bool operator==(const Document&) const = default;

 private:
  static constexpr std::string_view empty_bytes{"\5\0\0\0\0", 5};
  std::string_view bytes_ = empty_bytes;
};

inline std::string_view Value::as_string() const {
  const bool is_text = type == Type::string || type == Type::symbol || type == Type::code;
  return is_text ? bytes.substr(4, bytes.size() - 5) : std::string_view();
}

inline Document Value::as_document() const { return is_container() ? Document(bytes) : Document(); }

inline std::string_view Value::as_binary() const {
  return type == Type::binary ? bytes.substr(5) : std::string_view();
}

inline Value Value::operator[](std::string_view name) const { return as_document()[name]; }

/// A value that keeps its own bytes.
class OwnedValue {
 public:
  OwnedValue() = default;
  explicit OwnedValue(Value value) : type_(value.type), bytes_(value.bytes) {}

  [[nodiscard]] Value view() const { return {type_, bytes_}; }
  explicit operator bool() const { return type_ != Type::missing; }
  bool operator==(const OwnedValue&) const = default;

 private:
  Type type_ = Type::missing;
  std::string bytes_;
};

/// A document or an array that keeps its own bytes.
class OwnedDocument {
 public:
  OwnedDocument() : OwnedDocument(Document()) {}
  explicit OwnedDocument(Document document) : bytes_(document.bytes()) {}
  explicit OwnedDocument(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] Document view() const { return Document(bytes_); }
  [[nodiscard]] bool empty() const { return view().empty(); }
  [[nodiscard]] Value operator[](std::string_view name) const { return view()[name]; }
  bool operator==(const OwnedDocument&) const = default;

 private:
  std::string bytes_;
};

}  // namespace leafcutter::bson
