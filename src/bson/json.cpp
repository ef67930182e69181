#include "bson/json.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "bson/spelling.h"

namespace leafcutter::bson {
namespace {

using Block = signed char __attribute__((vector_size(16)));

/// How many of a block's first bytes are ASCII that needs no escape.
std::size_t plain_bytes(Block block) {
  // The bytes are signed, so those above 0x7f count as less than a space.
  const auto special =
      std::bit_cast<std::array<std::uint64_t, 2>>((block < ' ') | (block == '"') | (block == '\\'));
  const int bits =
      special[0] != 0 ? std::countr_zero(special[0]) : 64 + std::countr_zero(special[1]);
  return bits / 8;
}

/// Proves, without allocating, that the names of an ordinary document all differ.
class NameFilter {
 public:
  [[nodiscard]] bool is_surely_new(std::string_view name) {
    const auto hash = static_cast<std::uint32_t>(XXH3_64bits(name.data(), name.size()));
    const std::uint64_t bit = std::uint64_t{1} << (hash % 64);
    auto* const end = hashes_.begin() + count_;
    if (end == hashes_.end()) return false;
    if ((bits_ & bit) != 0 && std::find(hashes_.begin(), end, hash) != end) return false;
    bits_ |= bit;
    hashes_[count_++] = hash;
    return true;
  }

 private:
  std::uint64_t bits_ = 0;
  std::size_t count_ = 0;
  std::array<std::uint32_t, 256> hashes_;
};

class JsonWriter {
 public:
  /// All that is written lies within `source`.
  JsonWriter(std::string_view source, std::string& out)
      : source_end_(source.data() + source.size()),
        out_(out),
        at_(out.data() + out.size()),
        end_(at_) {
    grow(source.size() + (source.size() / 4));
  }
  JsonWriter(const JsonWriter&) = delete;
  JsonWriter& operator=(const JsonWriter&) = delete;
  ~JsonWriter() { out_.resize(size()); }

  void write(Value value) {
    reserve(longest_spelling + 2);
    switch (value.type) {
      case Type::string:
      case Type::symbol:
      case Type::code:
        return write_string(value.as_string());
      case Type::document:
        return write_object(value.as_document());
      case Type::array:
        return write_array(value.as_document());
      case Type::int32:
        return write_integer(load<std::int32_t>(&value.bytes.front()));
      case Type::int64:
        return write_integer(load<std::int64_t>(&value.bytes.front()));
      case Type::float64:
        return write_double(load<double>(&value.bytes.front()));
      case Type::decimal128:
        return write_quoted(spell_decimal, value.bytes);
      case Type::object_id:
        return write_quoted(spell_hex, value.bytes);
      case Type::date:
        return write_quoted(spell_date, load<std::int64_t>(&value.bytes.front()));
      case Type::boolean:
        return value.bytes.front() != 0 ? put("true") : put("false");
      case Type::binary:
        return write_binary(value);
      case Type::timestamp:
        return write_timestamp(value.bytes);
      case Type::regex:
        return write_regex(value.bytes);
      case Type::db_pointer:
        return write_db_pointer(value.bytes);
      case Type::code_with_scope:
        return write_code_with_scope(value.bytes);
      case Type::min_key:
        return put(R"({"$minKey":1})");
      case Type::max_key:
        return put(R"({"$maxKey":1})");
      case Type::null:
      case Type::undefined:
      case Type::missing:
        return put("null");
    }
  }

 private:
  [[nodiscard]] std::size_t size() const { return at_ - out_.data(); }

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

  [[gnu::always_inline]] void put(std::string_view text) {
    reserve(text.size());
    std::memcpy(at_, text.data(), text.size());
    at_ += text.size();
  }

  template <class Spell, class Content>
  void write_quoted(Spell spell, Content content) {
    *at_ = '"';
    at_ = spell(at_ + 1, content);
    *at_++ = '"';
  }

  void write_integer(std::int64_t number) {
    reserve(longest_spelling);
    at_ = std::to_chars(at_, end_, number).ptr;
  }

  void write_double(double number) {
    if (std::isnan(number)) return put(R"("NaN")");
    if (std::isinf(number)) return put(number < 0 ? R"("-Infinity")" : R"("Infinity")");
    at_ = spell_double(at_, number);
  }

  void write_binary(Value value) {
    constexpr char old_subtype = 2;
    std::string_view data = value.as_binary();
    if (is_uuid(value)) return write_quoted(spell_uuid, data);
    // This subtype repeats its length before the data.
    if (value.bytes[4] == old_subtype && data.size() >= 4) data.remove_prefix(4);
    reserve((data.size() / 3 * 4) + 8);
    write_quoted(spell_base64, data);
  }

  void write_timestamp(std::string_view bytes) {
    put(R"({"t":)");
    write_integer(load<std::uint32_t>(&bytes[4]));
    put(R"(,"i":)");
    write_integer(load<std::uint32_t>(&bytes.front()));
    put("}");
  }

  void write_regex(std::string_view bytes) {
    const std::size_t pattern = bytes.find('\0');
    put("\"/");
    write_text(bytes.substr(0, pattern));
    put("/");
    write_text(bytes.substr(pattern + 1, bytes.size() - pattern - 2));
    put("\"");
  }

  void write_db_pointer(std::string_view bytes) {
    const std::size_t name = encoded_size(Type::string, &bytes.front());
    put(R"({"$ref":)");
    write({Type::string, bytes.substr(0, name)});
    put(R"(,"$id":)");
    write({Type::object_id, bytes.substr(name)});
    put("}");
  }

  void write_code_with_scope(std::string_view bytes) {
    const std::size_t code = encoded_size(Type::code, &bytes[4]);
    put(R"({"$code":)");
    write({Type::code, bytes.substr(4, code)});
    put(R"(,"$scope":)");
    write({Type::document, bytes.substr(4 + code)});
    put("}");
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

  std::size_t copy_plain_start(std::string_view text) {
    reserve(text.size() + sizeof(Block));
    char* const out = at_;
    // A block may reach past the text, but never past the source.
    const auto readable = static_cast<std::size_t>(source_end_ - text.data());
    std::size_t copied = 0;
    while (copied < text.size() && copied + sizeof(Block) <= readable) {
      const auto block = load<Block>(&text[copied]);
      std::memcpy(out + copied, &block, sizeof block);
      if (const std::size_t plain = plain_bytes(block); plain < sizeof block) {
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
    constexpr std::string_view escaped = "\"\\\n\r\t\b\f";
    constexpr std::string_view letters = R"("\nrtbf)";
    reserve(longest_spelling);
    const std::size_t size = character_size(text);
    const auto first = static_cast<unsigned char>(text.front());
    if (size > 0 && first >= ' ' && first != '"' && first != '\\') {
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

  void write_array(Document array) {
    put("[");
    for (const Element& element : array) {
      write(element.value);
      put(",");
    }
    if (!array.empty()) --at_;
    put("]");
  }

  /// The view lasts until the next write.
  std::string_view write_name(std::string_view name) {
    const std::size_t start = size();
    write_text(name);
    return {out_.data() + start, at_};
  }

  std::string written_form(std::string_view name) {
    std::string form(write_name(name));
    at_ -= form.size();
    return form;
  }

  void write_object(Document document) {
    NameFilter filter;
    put("{");
    for (auto field = document.begin(); field != Document::end(); ++field) {
      put("\"");
      if (const std::string_view name = write_name(field->name); !filter.is_surely_new(name)) {
        at_ -= name.size() + 1;
        write_numbering_repeats(document, field);
        break;
      }
      put("\":");
      write(field->value);
      put(",");
    }
    if (!document.empty()) --at_;
    put("}");
  }

  /// Writes the fields from `field` on. A number never takes the name of another field.
  [[gnu::noinline]] void write_numbering_repeats(Document document, Document::Iterator field) {
    std::unordered_map<std::string, std::size_t> uses;
    for (const Element& any : document) {
      uses[written_form(any.name)] += any.name.data() < field->name.data() ? 1 : 0;
    }
    for (; field != Document::end(); ++field) {
      const std::string base = written_form(field->name);
      std::string name = base;
      if (std::size_t& count = uses[base]; count++ > 0) {
        while (uses.contains(name = base + '#' + std::to_string(count))) ++count;
      }
      put("\"");
      put(name);
      put("\":");
      write(field->value);
      put(",");
    }
  }

  const char* source_end_;
  std::string& out_;
  char* at_;
  char* end_;
};

}  // namespace

void append_plain_json(Value value, std::string& out) { JsonWriter(value.bytes, out).write(value); }

std::string to_plain_json(Value value) {
  std::string out;
  append_plain_json(value, out);
  return out;
}

}  // namespace leafcutter::bson
