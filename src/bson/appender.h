#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "bson/view.h"

namespace leafcutter::bson {

/// The name of an array's element.
class IndexName {
 public:
  explicit IndexName(std::uint32_t index)
      : length_(std::to_chars(digits_.begin(), digits_.end(), index).ptr - digits_.begin()) {}
  [[nodiscard]] std::string_view view() const { return {digits_.data(), length_}; }

 private:
  std::array<char, 10> digits_{};
  std::size_t length_;
};

/// Writes one document or array at the end of the caller's string. Unlike Builder it allocates
/// nothing of its own. Whoever appends a whole element to that string adds it to the document.
class Appender {
 public:
  explicit Appender(std::string& out) : out_(out), start_(out.size()) {
    out_.append(sizeof(std::uint32_t), '\0');
  }

  /// The caller appends the value's bytes to the string that this returns.
  std::string& begin(Type type, std::string_view name) {
    out_ += static_cast<char>(type);
    out_ += name;
    return out_ += '\0';
  }

  /// A missing value adds nothing.
  void value(std::string_view name, Value content) {
    if (content) begin(content.type, name) += content.bytes;
  }

  /// `Number` is as wide as `type`.
  template <class Number>
  void number(Type type, std::string_view name, Number content) {
    begin(type, name).append(reinterpret_cast<const char*>(&content), sizeof content);
  }

  void text(std::string_view name, std::string_view content) {
    number(Type::string, name, static_cast<std::uint32_t>(content.size() + 1));
    out_ += content;
    out_ += '\0';
  }

  /// A text that `write` appends to the string that it is given.
  template <class Write>
  void written_text(std::string_view name, Write write) {
    Appender content(begin(Type::string, name));
    write(out_);
    out_ += '\0';
    const auto length = static_cast<std::uint32_t>(out_.size() - content.start_ - 4);
    std::memcpy(&out_[content.start_], &length, sizeof length);
  }

  /// To be closed before anything else is added here.
  [[nodiscard]] Appender open(std::string_view name, Type type = Type::document) {
    return Appender(begin(type, name));
  }

  /// In an array, the name for the next element.
  [[nodiscard]] IndexName next_index() { return IndexName(count_++); }

  /// The view lasts until the string changes.
  Document close() {
    out_ += '\0';
    const auto length = static_cast<std::uint32_t>(out_.size() - start_);
    std::memcpy(&out_[start_], &length, sizeof length);
    return Document(std::string_view(out_).substr(start_));
  }

 private:
  std::string& out_;
  std::size_t start_;
  std::uint32_t count_ = 0;
};

}  // namespace leafcutter::bson
