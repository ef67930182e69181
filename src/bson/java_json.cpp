#include "bson/java_json.h"

#include <cmath>

#include "bson/java_characters.h"
#include "bson/json.h"
#include "bson/json_output.h"
#include "bson/wrappers.h"

namespace leafcutter::bson {
namespace {

/// Of one valid UTF-8 character.
char32_t code_of(std::string_view character) {
  char32_t code = static_cast<unsigned char>(character.front());
  if (character.size() > 1) code &= 0x7fU >> character.size();
  for (const char byte : character.substr(1)) code = (code << 6) | (byte & 0x3f);
  return code;
}

char* spell_unit(char* out, char32_t unit) {
  const std::array bytes{static_cast<char>(unit >> 8), static_cast<char>(unit)};
  return spell_hex(std::copy_n("\\u", 2, out), {bytes.data(), bytes.size()});
}

char* spell_subtype(char* out, char subtype) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  out[0] = digits[static_cast<unsigned char>(subtype) >> 4];
  out[1] = digits[subtype & 0xf];
  return out + 2;
}

class JavaWriter : JsonOutput {
 public:
  JavaWriter(std::string_view source, JavaStyle style, std::string& out)
      : JsonOutput(source, out), style_(style) {}

  void write(Value value) {
    const char* const bytes = value.bytes.data();
    switch (value.type) {
      case Type::string:
        return write_java_string(value.as_string());
      case Type::document:
        return write_object(value.as_document());
      case Type::array:
        return write_array(value.as_document());
      case Type::int32:
        if (!is(JsonForm::canonical)) return write_integer(load<std::int32_t>(bytes));
        return write_wrapped(R"({"$numberInt": ")", load<std::int32_t>(bytes));
      case Type::int64:
        if (is_relaxed()) return write_integer(load<std::int64_t>(bytes));
        return write_wrapped(R"({"$numberLong": ")", load<std::int64_t>(bytes));
      case Type::float64:
        return write_double(load<double>(bytes));
      case Type::decimal128:
        return wrap(R"({"$numberDecimal": )", [&] { write_quoted(spell_decimal, value.bytes); });
      case Type::object_id:
        return wrap(R"({"$oid": )", [&] { write_quoted(spell_hex, value.bytes); });
      case Type::date:
        return wrap(R"({"$date": )", [&] { write_date(load<std::int64_t>(bytes)); });
      case Type::boolean:
        return value.bytes.front() != 0 ? put("true") : put("false");
      case Type::binary:
        return write_binary(value);
      case Type::timestamp:
        return write_timestamp(value.bytes);
      case Type::symbol:
        return wrap(R"({"$symbol": )", [&] { write_java_string(value.as_string()); });
      case Type::regex:
        return write_regex(value.bytes);
      case Type::db_pointer:
        return write_db_pointer(value.bytes);
      case Type::code:
        return write_code(value.bytes);
      case Type::code_with_scope:
        return write_code(value.bytes.substr(4));
      case Type::min_key:
        return put(R"({"$minKey": 1})");
      case Type::max_key:
        return put(R"({"$maxKey": 1})");
      case Type::undefined:
        return put(R"({"$undefined": true})");
      case Type::null:
      case Type::missing:
        return put("null");
    }
  }

 private:
  [[nodiscard]] bool is(JsonForm form) const { return style_.form == form; }
  [[nodiscard]] bool is_relaxed() const {
    return is(JsonForm::relaxed) || is(JsonForm::simplified);
  }
  [[nodiscard]] std::size_t comma_size() const { return style_.is_compact ? 1 : 2; }

  [[gnu::always_inline]] void comma() {
    put(", ");
    take_back(2 - comma_size());
  }

  /// For the types whose wrapper `simplified` leaves out.
  template <class Content>
  [[gnu::always_inline]] void wrap(std::string_view opening, Content content) {
    if (is(JsonForm::simplified)) return content();
    put(opening);
    content();
    put("}");
  }

  [[gnu::always_inline]] void write_wrapped(std::string_view opening, std::int64_t number) {
    put(opening);
    write_integer(number);
    put("\"}");
  }

  void write_double(double number) {
    const bool is_finite = std::isfinite(number);
    const bool is_bare =
        is_finite ? !is(JsonForm::canonical) : is(JsonForm::legacy) && !style_.stays_valid;
    if (!is_bare) put(R"({"$numberDouble": ")");
    if (is_finite) {
      write_spelt(spell_java_double, number);
    } else {
      put(std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    }
    if (!is_bare) put("\"}");
  }

  void write_date(std::int64_t milliseconds) {
    if (is(JsonForm::legacy)) return write_integer(milliseconds);
    if (is(JsonForm::simplified) || (is(JsonForm::relaxed) && is_relaxed_as_text(milliseconds))) {
      return write_quoted(spell_java_date, milliseconds);
    }
    write_wrapped(R"({"$numberLong": ")", milliseconds);
  }

  void write_binary(Value value) {
    const std::string_view data = binary_data(value);
    const bool is_legacy = is(JsonForm::legacy);
    wrap(R"({"$binary": )", [&] {
      if (!is_legacy && !is(JsonForm::simplified)) put(R"({"base64": )");
      write_quoted(spell_base64, data, (data.size() / 3 * 4) + 8);
      if (is(JsonForm::simplified)) return;
      comma();
      put(is_legacy ? R"("$type": )" : R"("subType": )");
      write_quoted(spell_subtype, value.bytes[4]);
      if (!is_legacy) put("}");
    });
  }

  void write_timestamp(std::string_view bytes) {
    put(R"({"$timestamp": {"t": )");
    write_integer(load<std::uint32_t>(&bytes[4]));
    comma();
    put(R"("i": )");
    write_integer(load<std::uint32_t>(&bytes.front()));
    put("}}");
  }

  void write_regex(std::string_view bytes) {
    const bool is_legacy = is(JsonForm::legacy);
    const std::size_t pattern = bytes.find('\0');
    put(is_legacy ? R"({"$regex": )" : R"({"$regularExpression": {"pattern": )");
    write_java_string(bytes.substr(0, pattern));
    comma();
    put(is_legacy ? R"("$options": )" : R"("options": )");
    write_java_string(bytes.substr(pattern + 1, bytes.size() - pattern - 2));
    put(is_legacy ? "}" : "}}");
  }

  void write_db_pointer(std::string_view bytes) {
    const std::size_t name = encoded_size(Type::string, &bytes.front());
    put(is(JsonForm::canonical) ? R"({"$dbPointer": {"$ref": )" : R"({"$ref": )");
    write({Type::string, bytes.substr(0, name)});
    comma();
    put(R"("$id": )");
    write({Type::object_id, bytes.substr(name)});
    put(is(JsonForm::canonical) ? "}}" : "}");
  }

  /// A scope may follow the code.
  void write_code(std::string_view bytes) {
    const std::size_t code = encoded_size(Type::code, &bytes.front());
    put(R"({"$code": )");
    write({Type::string, bytes.substr(0, code)});
    if (code < bytes.size()) {
      comma();
      put(R"("$scope": )");
      write({Type::document, bytes.substr(code)});
    }
    put("}");
  }

  void write_array(Document array) {
    put("[");
    for (const Element& element : array) {
      write(element.value);
      comma();
    }
    if (!array.empty()) take_back(comma_size());
    put("]");
  }

  void write_object(Document document) {
    put("{");
    bool is_first = true;
    for (const Element& field : document) {
      std::string_view name = field.name;
      put("\"");
      if (is_first && name.starts_with('$') && starts_wrapper(name)) {
        write_spelt(spell_unit, U'$');
        name.remove_prefix(1);
      }
      is_first = false;
      write_java_text(name);
      put("\": ");
      write(field.value);
      comma();
    }
    if (!is_first) take_back(comma_size());
    put("}");
  }

  void write_java_string(std::string_view text) {
    put("\"");
    write_java_text(text);
    put("\"");
  }

  void write_java_text(std::string_view text) {
    while (!text.empty()) {
      text.remove_prefix(copy_plain_start<true>(text));
      if (!text.empty()) text.remove_prefix(write_java_character(text));
    }
  }

  /// Returns how many bytes of `text` it took.
  std::size_t write_java_character(std::string_view text) {
    const std::size_t size = character_size(text);
    if (size == 0) {
      put(raw_byte_escape);
      write_spelt(spell_hex, text.substr(0, 1));
      return 1;
    }
    const char32_t code = code_of(text.substr(0, size));
    if (code < 0x7f) return write_character(text);
    if (is_printable_in_java(code)) {
      put(text.substr(0, size));
    } else if (code < 0x10000) {
      write_spelt(spell_unit, code);
    } else {
      write_spelt(spell_unit, 0xd800 + ((code - 0x10000) >> 10));
      write_spelt(spell_unit, 0xdc00 + (code & 0x3ff));
    }
    return size;
  }

  JavaStyle style_;
};

}  // namespace

void append_java_json(Value value, JavaStyle style, std::string& out) {
  if (style.form == JsonForm::plain) return append_plain_json(value, out);
  JavaWriter(value.bytes, style, out).write(value);
}

}  // namespace leafcutter::bson
