#pragma once

#include <bson/bson.h>

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>
#include <string>
#include <string_view>

#include "bson/builder.h"
#include "bson/view.h"

namespace leafcutter::bson {

template <class Number>
OwnedValue number_value(Type type, Number number) {
  return OwnedValue({type, {reinterpret_cast<const char*>(&number), sizeof number}});
}

inline OwnedValue int32_value(std::int32_t number) { return number_value(Type::int32, number); }
inline OwnedValue int64_value(std::int64_t number) { return number_value(Type::int64, number); }
inline OwnedValue double_value(double number) { return number_value(Type::float64, number); }

inline OwnedValue decimal_value(const char* text) {
  bson_decimal128_t decimal;
  bson_decimal128_from_string(text, &decimal);
  return number_value(Type::decimal128, decimal);
}

/// `type` may also be a symbol or code.
inline OwnedValue string_value(std::string_view text, Type type = Type::string) {
  return OwnedValue({type, Builder().text("", text).finish()[""].bytes});
}

/// Odd but legal BSON of every type. Draws come from small pools, so that repeated names and equal
/// ids are common. A seed gives the same values everywhere.
class RandomBson {
 public:
  explicit RandomBson(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// May hold NUL and invalid UTF-8.
  std::string text() {
    using namespace std::string_view_literals;
    std::string out;
    for (std::size_t pieces = below(5); pieces > 0; --pieces) {
      out += below(3) != 0
                 ? pick({"a"sv, "5"sv, "é"sv, "蟻"sv, "🐜"sv, "plain text that fills a vector"sv})
                 : pick({"\""sv, R"(\)"sv, "\n"sv, "\0"sv, "\x1f"sv, "\x7f"sv, "$int:"sv, "\xff"sv,
                         "\xc3"sv, "\xc0\x80"sv, "\xed\xa0\x80"sv, "\xf4\x90\x80\x80"sv});
    }
    return out;
  }

  std::string name() {
    if (below(3) != 0) return pick({"a", "b", "c", "d"});
    return pick({"", "a.b", "$x", "0", "1", "A", "a#2", "_index", "deleted_at", "é", "\"", "\xff",
                 R"(\xff)", "a name that is longer than a vector"});
  }

  OwnedValue number() {
    using Int64 = std::numeric_limits<std::int64_t>;
    using Double = std::numeric_limits<double>;
    constexpr std::int64_t big = std::int64_t{1} << 53;
    switch (below(5)) {
      case 0:
        return int32_value(pick({0, 1, 5, -5, 1000, std::numeric_limits<std::int32_t>::min()}));
      case 1:
        return int64_value(pick<std::int64_t>({0, 5, big, big + 1, Int64::min(), Int64::max()}));
      case 2:
        return double_value(pick({0.0, -0.0, 5.0, 0.5, 0.1, 0x1p53, 0x1p63, -0x1p63, 1e22, 1e300,
                                  Double::denorm_min(), Double::infinity(), -Double::infinity(),
                                  Double::quiet_NaN(), -Double::quiet_NaN()}));
      case 3:
        return decimal_value(pick({"-0", "0E+9", "5.00", "0.5", "0.1", "0.10", "1E+3", "1E+22",
                                   "9007199254740993", "9223372036854775808", "NaN", "-Infinity",
                                   "1E+6144", "1E-6176", "1234567890123456789012345678901.234"}));
      default: {
        const Type type = pick({Type::int64, Type::float64});
        return number_value(type, engine_());
      }
    }
  }

  /// With containers at most `depth` deep.
  OwnedValue value(int depth = 3) {
    if (depth > 0 && below(4) == 0) {
      const Type type = pick({Type::document, Type::array});
      return OwnedValue({type, fill(Builder(type), depth - 1).view().bytes()});
    }
    if (below(2) == 0) return below(2) == 0 ? number() : string_value(text());
    return of_type(pick({Type::binary, Type::undefined, Type::object_id, Type::boolean, Type::date,
                         Type::null, Type::regex, Type::db_pointer, Type::code, Type::symbol,
                         Type::code_with_scope, Type::timestamp, Type::min_key, Type::max_key}));
  }

  /// Of any type that a server takes as an `_id`.
  OwnedValue id() {
    while (true) {
      OwnedValue drawn = value(2);
      const Type type = drawn.view().type;
      if (type != Type::array && type != Type::regex && type != Type::undefined) return drawn;
    }
  }

  OwnedDocument document(int depth = 3) { return fill(Builder(), depth); }

  OwnedDocument document_with_id(Value id, int depth = 3) {
    return fill(Builder().value("_id", id), depth);
  }

 private:
  OwnedDocument fill(Builder built, int depth) {
    for (std::size_t fields = below(6); fields > 0; --fields) {
      const std::string field = name();
      built.value(field, value(depth).view());
    }
    return built.finish();
  }

  std::string bytes(std::size_t size) {
    std::string out(size, '\0');
    if (below(3) == 0) return out;
    for (char& byte : out) byte = static_cast<char>(engine_());
    return out;
  }

  static std::string encoded(const OwnedValue& value) { return std::string(value.view().bytes); }

  OwnedValue of_type(Type type) {
    using namespace std::string_view_literals;
    using Int64 = std::numeric_limits<std::int64_t>;
    switch (type) {
      case Type::binary: {
        const std::string data = bytes(pick<std::size_t>({0, 1, 2, 3, 16, 16, 16, 40}));
        const auto subtype = pick<std::uint8_t>({0, 3, 4, 4, 0x80});
        return OwnedValue(Builder().binary("", data, subtype).finish()[""]);
      }
      case Type::object_id:
        return OwnedValue({type, bytes(12)});
      case Type::boolean:
        return OwnedValue({type, pick({"\0"sv, "\1"sv})});
      case Type::date:
        return number_value(
            type, pick<std::int64_t>({0, -1, -62'167'219'200'000, 316'516'204'800'000, Int64::min(),
                                      Int64::max(), static_cast<std::int64_t>(engine_()) >> 17}));
      case Type::timestamp:
        return OwnedValue({type, bytes(8)});
      case Type::regex:
        return OwnedValue({type, pick({"\0\0"sv, "^a/\"\\d\0im\0"sv})});
      case Type::db_pointer:
        return OwnedValue({type, encoded(string_value("shop.users")) + bytes(12)});
      case Type::code:
      case Type::symbol:
        return string_value(text(), type);
      case Type::code_with_scope: {
        const std::string body = encoded(string_value("f()")).append(document(0).view().bytes());
        return OwnedValue(
            {type, encoded(int32_value(static_cast<std::int32_t>(body.size() + 4))) + body});
      }
      default:
        return OwnedValue({type, {}});
    }
  }

  std::mt19937_64 engine_;
};

}  // namespace leafcutter::bson
