#include "bson/wrappers.h"

#include <bson/bson.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <optional>
#include <utility>

#include "bson/spelling.h"

namespace leafcutter::bson {
namespace {

/// An object of one member or two.
struct Members {
  Element first;
  Element second;

  /// Neither, if it has more.
  static Members of(Document object) {
    Members members;
    auto at = object.begin();
    if (at != Document::end()) members.first = *at, ++at;
    if (at != Document::end()) members.second = *at, ++at;
    return at == Document::end() ? members : Members();
  }

  [[nodiscard]] bool are(std::string_view one, std::string_view other) const {
    return first.name == one && second.name == other;
  }
  [[nodiscard]] bool are_strings() const {
    return first.value.type == Type::string && second.value.type == Type::string;
  }
  [[nodiscard]] Value only() const { return second.value ? Value() : first.value; }
  [[nodiscard]] Members inner() const {
    return only().type == Type::document ? of(only().as_document()) : Members();
  }
};

/// Empty for anything else, which no wrapper that asks for this accepts.
std::string_view text_of(Value value) {
  return value.type == Type::string ? value.as_string() : std::string_view();
}

bool is_integer(Value value) { return value.type == Type::int32 || value.type == Type::int64; }

template <class Number>
void append(Number number, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class Number, class... Base>
std::optional<Number> parse(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

template <class Number, Type type>
Type read_number(const Members& members, std::string& bytes) {
  const auto number = parse<Number>(text_of(members.only()));
  if (number) append(*number, bytes);
  return number ? type : Type::missing;
}

Type read_decimal(const Members& members, std::string& bytes) {
  const std::string_view text = text_of(members.only());
  bson_decimal128_t decimal;
  // The library reads up to the NUL that ends a BSON string.
  if (text.empty() || text.size() > longest_spelling || text.contains('\0') ||
      !bson_decimal128_from_string(&text.front(), &decimal)) {
    return Type::missing;
  }
  append(decimal, bytes);
  return Type::decimal128;
}

bool append_unhexed(std::string_view text, std::size_t size, std::string& bytes) {
  if (text.size() != 2 * size) return false;
  for (; !text.empty(); text.remove_prefix(2)) {
    const auto byte = parse<std::uint8_t>(text.substr(0, 2), 16);
    if (!byte) return false;
    bytes += static_cast<char>(*byte);
  }
  return true;
}

Type read_object_id(const Members& members, std::string& bytes) {
  return append_unhexed(text_of(members.only()), 12, bytes) ? Type::object_id : Type::missing;
}

/// 2026-01-31T09:30:00Z, with up to three digits of fraction.
std::optional<std::int64_t> parse_date(std::string_view text) {
  if (text.size() < 20 || text.size() > 24 || text.back() != 'Z') return std::nullopt;
  std::array<char, 24> full = std::to_array("0000-00-00T00:00:00.000");
  std::ranges::copy(text.substr(0, text.size() - 1), full.begin());
  full.back() = 'Z';
  const std::string_view whole(full.data(), full.size());
  const auto part = [&](std::size_t at, std::size_t size) {
    return parse<std::uint16_t>(whole.substr(at, size)).value_or(0);
  };
  const std::chrono::year_month_day day = std::chrono::year(part(0, 4)) / part(5, 2) / part(8, 2);
  if (!day.ok()) return std::nullopt;
  const std::int64_t days = std::chrono::sys_days(day).time_since_epoch().count();
  const std::int64_t minutes = (((days * 24) + part(11, 2)) * 60) + part(14, 2);
  const std::int64_t milliseconds = (((minutes * 60) + part(17, 2)) * 1000) + part(20, 3);
  // Spelling it again checks all the rest.
  std::array<char, longest_spelling> again{};
  const std::string_view spelt(again.data(), spell_date(again.data(), milliseconds));
  return spelt == whole ? std::optional(milliseconds) : std::nullopt;
}

Type read_date(const Members& members, std::string& bytes) {
  const Value content = members.only();
  const auto date = is_integer(content) ? content.as_integer() : parse_date(text_of(content));
  if (date) append(*date, bytes);
  return date ? Type::date : Type::missing;
}

bool append_unbase64(std::string_view text, std::string& bytes) {
  const std::size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (text.size() % 4 != 0 || text.substr(0, text.size() - padding).contains('=')) return false;
  const std::size_t start = bytes.size();
  const std::size_t size = text.size() / 4 * 3;
  bytes.resize(start + size);
  const int decoded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data() + start),
                                      reinterpret_cast<const unsigned char*>(text.data()),
                                      static_cast<int>(text.size()));
  bytes.resize(start + size - padding);
  return decoded == static_cast<int>(size);
}

Type read_binary(const Members& outer, std::string& bytes) {
  const bool is_legacy = outer.are("$binary", "$type");
  const Members members = is_legacy ? outer : outer.inner();
  if (!members.are_strings() || (!is_legacy && !members.are("base64", "subType"))) {
    return Type::missing;
  }
  const auto set_length = [&](std::size_t at, std::size_t data_start) {
    const auto length = static_cast<std::uint32_t>(bytes.size() - data_start);
    std::memcpy(&bytes[at], &length, sizeof length);
  };
  append(std::uint32_t{0}, bytes);
  if (!append_unhexed(members.second.value.as_string(), 1, bytes)) return Type::missing;
  const bool is_old = bytes.back() == old_binary_subtype;
  if (is_old) append(std::uint32_t{0}, bytes);
  if (!append_unbase64(members.first.value.as_string(), bytes)) return Type::missing;
  set_length(0, 5);
  if (is_old) set_length(5, 9);
  return Type::binary;
}

Type read_timestamp(const Members& outer, std::string& bytes) {
  const Members members = outer.inner();
  if (!members.are("t", "i")) return Type::missing;
  for (const Value half : {members.second.value, members.first.value}) {
    if (!is_integer(half) || !std::in_range<std::uint32_t>(half.as_integer())) return Type::missing;
    append(static_cast<std::uint32_t>(half.as_integer()), bytes);
  }
  return Type::timestamp;
}

Type regex_of(const Members& members, std::string& bytes) {
  if (!members.are_strings()) return Type::missing;
  for (const Value part : {members.first.value, members.second.value}) {
    if (part.as_string().contains('\0')) return Type::missing;
    bytes += part.bytes.substr(4);
  }
  return Type::regex;
}

Type read_regex(const Members& outer, std::string& bytes) {
  const Members members = outer.inner();
  return members.are("pattern", "options") ? regex_of(members, bytes) : Type::missing;
}

Type read_legacy_regex(const Members& members, std::string& bytes) {
  return members.are("$regex", "$options") ? regex_of(members, bytes) : Type::missing;
}

Type read_symbol(const Members& members, std::string& bytes) {
  bytes += members.only().bytes;
  return members.only().type == Type::string ? Type::symbol : Type::missing;
}

Type read_code(const Members& members, std::string& bytes) {
  const Value code = members.first.value;
  const Value scope = members.second.value;
  if (code.type != Type::string) return Type::missing;
  if (scope) {
    if (members.second.name != "$scope" || scope.type != Type::document) return Type::missing;
    append(static_cast<std::uint32_t>(4 + code.bytes.size() + scope.bytes.size()), bytes);
  }
  bytes.append(code.bytes).append(scope.bytes);
  return scope ? Type::code_with_scope : Type::code;
}

Type read_db_pointer(const Members& outer, std::string& bytes) {
  const auto [name, id] = outer.inner();
  if (name.name != "$ref" || name.value.type != Type::string) return Type::missing;
  if (id.name != "$id" || id.value.type != Type::object_id) return Type::missing;
  bytes.append(name.value.bytes).append(id.value.bytes);
  return Type::db_pointer;
}

/// A type without content, whose wrapper holds 1 or true.
template <Type type, Type content>
Type read_constant(const Members& members, std::string& /*bytes*/) {
  return members.only().type == content && members.only().as_integer() == 1 ? type : Type::missing;
}

struct Wrapper {
  std::string_view name;
  Type (*read)(const Members&, std::string&);
};

/// The commonest first.
constexpr auto wrappers = std::to_array<Wrapper>({
    {"$numberInt", read_number<std::int32_t, Type::int32>},
    {"$numberLong", read_number<std::int64_t, Type::int64>},
    {"$numberDouble", read_number<double, Type::float64>},
    {"$oid", read_object_id},
    {"$date", read_date},
    {"$timestamp", read_timestamp},
    {"$binary", read_binary},
    {"$numberDecimal", read_decimal},
    {"$regularExpression", read_regex},
    {"$regex", read_legacy_regex},
    {"$symbol", read_symbol},
    {"$code", read_code},
    {"$dbPointer", read_db_pointer},
    {"$minKey", read_constant<Type::min_key, Type::int32>},
    {"$maxKey", read_constant<Type::max_key, Type::int32>},
    {"$undefined", read_constant<Type::undefined, Type::boolean>},
});

}  // namespace

bool starts_wrapper(std::string_view name) {
  return std::ranges::contains(wrappers, name, &Wrapper::name);
}

Type unwrap(Document object, std::string& bytes) {
  const Members members = Members::of(object);
  const auto* const wrapper = std::ranges::find(wrappers, members.first.name, &Wrapper::name);
  bytes.clear();
  return wrapper == wrappers.end() ? Type::missing : wrapper->read(members, bytes);
}

}  // namespace leafcutter::bson
