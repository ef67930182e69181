#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>

#include "bson/spelling.h"
#include "bson/view.h"

namespace leafcutter::bson {

/// Appends the pieces of JSON text to a string, which holds spare bytes until this object is gone.
class JsonOutput {
 public:
  /// Every text given to write_text lies within `source`.
  JsonOutput(std::string_view source, std::string& out)
      : source_end_(source.data() + source.size()),
        out_(out),
        at_(out.data() + out.size()),
        end_(at_) {
    grow(source.size() + (source.size() / 4));
  }
  JsonOutput(const JsonOutput&) = delete;
  JsonOutput& operator=(const JsonOutput&) = delete;
  ~JsonOutput() { out_.resize(size()); }

  [[nodiscard]] std::size_t size() const { return at_ - out_.data(); }
  /// The view lasts until the next write.
  [[nodiscard]] std::string_view since(std::size_t start) const {
    return {out_.data() + start, at_};
  }
  void take_back(std::size_t bytes) { at_ -= bytes; }

  [[gnu::always_inline]] void put(std::string_view text) {
    reserve(text.size());
    std::memcpy(at_, text.data(), text.size());
    at_ += text.size();
  }

  /// With one of the functions of spelling.h.
  template <class Spell, class Content>
  void write_spelt(Spell spell, Content content, std::size_t room = longest_spelling) {
    reserve(room);
    at_ = spell(at_, content);
  }

  template <class Spell, class Content>
  void write_quoted(Spell spell, Content content, std::size_t room = longest_spelling) {
    reserve(room + 2);
    *at_ = '"';
    at_ = spell(at_ + 1, content);
    *at_++ = '"';
  }

  void write_integer(std::int64_t number) {
    reserve(longest_spelling);
    at_ = std::to_chars(at_, end_, number).ptr;
  }

  void write_string(std::string_view text) {
    put("\"");
    write_text(text);
    put("\"");
  }

  void write_text(std::string_view text) {
    while (!text.empty()) {
      text.remove_prefix(copy_plain_start(text));
      if (!text.empty()) text.remove_prefix(write_character(text));
    }
  }

 protected:
  /// Copies some of the ASCII that `text` starts with, up to what needs an escape. Returns how
  /// much.
  template <bool escapes_delete = false>
  std::size_t copy_plain_start(std::string_view text) {
    reserve(text.size() + sizeof(Block));
    char* const out = at_;
    // A block may reach past the text, but never past the source.
    const auto readable = static_cast<std::size_t>(source_end_ - text.data());
    std::size_t copied = 0;
    while (copied < text.size() && copied + sizeof(Block) <= readable) {
      const auto block = load<Block>(&text[copied]);
      std::memcpy(out + copied, &block, sizeof block);
      if (const std::size_t plain = plain_bytes<escapes_delete>(block); plain < sizeof block) {
        copied += plain;
        break;
      }
      copied += sizeof block;
    }
    copied = std::min(copied, text.size());
    at_ = out + copied;
    return copied;
  }

  /// Returns how many bytes of `text` it took.
  std::size_t write_character(std::string_view text) {
    constexpr std::string_view escaped = "\\\n\r\t\b\f";
    constexpr std::string_view letters = R"(\nrtbf)";
    reserve(longest_spelling);
    // JSON inside a string is full of these.
    if (text.front() == '"') {
      at_ = std::copy_n(R"(\")", 2, at_);
      return 1;
    }
    const std::size_t size = character_size(text);
    const auto first = static_cast<unsigned char>(text.front());
    if (size > 0 && first >= ' ' && first != '\\') {
      for (const char byte : text.substr(0, size)) *at_++ = byte;
      return size;
    }
    if (const std::size_t which = escaped.find(text.front()); which != std::string_view::npos) {
      *at_++ = '\\';
      *at_++ = letters[which];
    } else {
      put(size == 0 ? R"(\\x)" : R"(\u00)");
      at_ = spell_hex(at_, text.substr(0, 1));
    }
    return 1;
  }

 private:
  using Block = signed char __attribute__((vector_size(16)));

  /// How many of a block's first bytes are ASCII that needs no escape.
  template <bool escapes_delete>
  static std::size_t plain_bytes(Block block) {
    // The bytes are signed, so those above 0x7f count as less than a space.
    Block found = (block < ' ') | (block == '"') | (block == '\\');
    if (escapes_delete) found |= block == 0x7f;
    const auto special = std::bit_cast<std::array<std::uint64_t, 2>>(found);
    const int bits =
        special[0] != 0 ? std::countr_zero(special[0]) : 64 + std::countr_zero(special[1]);
    return bits / 8;
  }

  [[gnu::noinline]] void grow(std::size_t bytes) {
    constexpr std::size_t slack = 256;
    const std::size_t used = size();
    out_.resize_and_overwrite(used + bytes + slack, [](char*, std::size_t all) { return all; });
    at_ = out_.data() + used;
    end_ = out_.data() + out_.size();
  }

  void reserve(std::size_t bytes) {
    if (static_cast<std::size_t>(end_ - at_) < bytes) grow(bytes);
  }

  const char* source_end_;
  std::string& out_;
  char* at_;
  char* end_;
};

}  // namespace leafcutter::bson
