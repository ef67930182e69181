#include "bson/json.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "bson/java_json.h"
#include "bson/json_output.h"
#include "bson/spelling.h"

namespace leafcutter::bson {
namespace {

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

template <JsonForm form>
class JsonWriter : JsonOutput {
 public:
  JsonWriter(std::string_view source, std::string& out, SpellDouble spell = spell_double)
      : JsonOutput(source, out), spell_double_(spell) {}

  void write(Value value) {
    switch (value.type) {
      case Type::string:
        return write_string(value.as_string());
      case Type::symbol:
        return wrap(R"({"$symbol":)", [&] { write_string(value.as_string()); });
      case Type::code:
        return wrap(R"({"$code":)", [&] { write_string(value.as_string()); });
      case Type::document:
        return write_object(value.as_document());
      case Type::array:
        return write_array(value.as_document());
      case Type::int32:
        return write_number(R"({"$numberInt":")", load<std::int32_t>(&value.bytes.front()));
      case Type::int64:
        return write_number(R"({"$numberLong":")", load<std::int64_t>(&value.bytes.front()));
      case Type::float64:
        return write_double(load<double>(&value.bytes.front()));
      case Type::decimal128:
        return wrap(R"({"$numberDecimal":)", [&] { write_quoted(spell_decimal, value.bytes); });
      case Type::object_id:
        return wrap(R"({"$oid":)", [&] { write_quoted(spell_hex, value.bytes); });
      case Type::date:
        return wrap(R"({"$date":)", [&] { write_date(load<std::int64_t>(&value.bytes.front())); });
      case Type::boolean:
        return value.bytes.front() != 0 ? put("true") : put("false");
      case Type::binary:
        return write_binary(value);
      case Type::timestamp:
        return wrap(R"({"$timestamp":)", [&] { write_timestamp(value.bytes); });
      case Type::regex:
        return write_regex(value.bytes);
      case Type::db_pointer:
        return wrap(R"({"$dbPointer":)", [&] { write_db_pointer(value.bytes); });
      case Type::code_with_scope:
        return write_code_with_scope(value.bytes);
      case Type::min_key:
        return put(R"({"$minKey":1})");
      case Type::max_key:
        return put(R"({"$maxKey":1})");
      case Type::undefined:
        return put(is_plain ? "null" : R"({"$undefined":true})");
      case Type::null:
      case Type::missing:
        return put("null");
    }
  }

 private:
  static constexpr bool is_plain = form == JsonForm::plain;
  static constexpr bool is_canonical = form == JsonForm::canonical;

  /// Extended JSON names the type in an object around what plain JSON writes.
  template <class Content>
  [[gnu::always_inline]] void wrap(std::string_view opening, Content content) {
    if (!is_plain) put(opening);
    content();
    if (!is_plain) put("}");
  }

  [[gnu::always_inline]] void write_number(std::string_view opening, std::int64_t number) {
    if (is_canonical) put(opening);
    write_integer(number);
    if (is_canonical) put("\"}");
  }

  void write_double(double number) {
    if (!is_canonical && std::isfinite(number)) return write_spelt(spell_double_, number);
    wrap(R"({"$numberDouble":)", [&] {
      if (std::isfinite(number)) return write_quoted(spell_double, number);
      if (std::isnan(number)) return put(R"("NaN")");
      put(number < 0 ? R"("-Infinity")" : R"("Infinity")");
    });
  }

  void write_date(std::int64_t milliseconds) {
    if (is_plain) return write_quoted(spell_date, milliseconds);
    if (is_canonical || !is_relaxed_as_text(milliseconds)) {
      put(R"({"$numberLong":")");
      write_integer(milliseconds);
      return put("\"}");
    }
    write_quoted(spell_date, milliseconds);
    if (milliseconds % 1000 == 0) {
      take_back(std::string_view(".000Z\"").size());
      put("Z\"");
    }
  }

  void write_binary(Value value) {
    const std::string_view data = binary_data(value);
    if (is_plain && is_uuid(value)) return write_quoted(spell_uuid, data);
    if (!is_plain) put(R"({"$binary":{"base64":)");
    write_quoted(spell_base64, data, (data.size() / 3 * 4) + 8);
    if (is_plain) return;
    put(R"(,"subType":)");
    write_quoted(spell_hex, value.bytes.substr(4, 1));
    put("}}");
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
    put(is_plain ? "\"/" : R"({"$regularExpression":{"pattern":")");
    write_text(bytes.substr(0, pattern));
    put(is_plain ? "/" : R"(","options":")");
    write_text(bytes.substr(pattern + 1, bytes.size() - pattern - 2));
    put(is_plain ? "\"" : "\"}}");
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
    write({Type::string, bytes.substr(4, code)});
    put(R"(,"$scope":)");
    write({Type::document, bytes.substr(4 + code)});
    put("}");
  }

  void write_array(Document array) {
    put("[");
    for (const Element& element : array) {
      write(element.value);
      put(",");
    }
    if (!array.empty()) take_back(1);
    put("]");
  }

  /// The view lasts until the next write.
  std::string_view write_name(std::string_view name) {
    const std::size_t start = size();
    write_text(name);
    return since(start);
  }

  std::string written_form(std::string_view name) {
    std::string written(write_name(name));
    take_back(written.size());
    return written;
  }

  void write_object(Document document) {
    NameFilter filter;
    put("{");
    for (auto field = document.begin(); field != Document::end(); ++field) {
      put("\"");
      const std::string_view name = write_name(field->name);
      // The canonical form repeats a name, since a numbered one would not read back.
      if (!is_canonical && !filter.is_surely_new(name)) {
        take_back(name.size() + 1);
        write_numbering_repeats(document, field);
        break;
      }
      put("\":");
      write(field->value);
      put(",");
    }
    if (!document.empty()) take_back(1);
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

  SpellDouble spell_double_;
};

}  // namespace

void append_plain_json(Value value, std::string& out) {
  JsonWriter<JsonForm::plain>(value.bytes, out).write(value);
}

void append_plain_json(Value value, SpellDouble spell, std::string& out) {
  JsonWriter<JsonForm::plain>(value.bytes, out, spell).write(value);
}

std::string to_plain_json(Value value) {
  std::string out;
  append_plain_json(value, out);
  return out;
}

void append_json(Value value, JsonForm form, std::string& out) {
  switch (form) {
    case JsonForm::plain:
      return append_plain_json(value, out);
    case JsonForm::legacy:
    case JsonForm::simplified:
      return append_java_json(value, {.form = form, .stays_valid = true}, out);
    case JsonForm::relaxed:
      return JsonWriter<JsonForm::relaxed>(value.bytes, out).write(value);
    case JsonForm::canonical:
      return JsonWriter<JsonForm::canonical>(value.bytes, out).write(value);
  }
}

}  // namespace leafcutter::bson
