#include "bson/identity.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <limits>

#include "bson/builder.h"

// The canonical form of an id is itself BSON: of all the values that equal it, one fixed choice.
namespace leafcutter::bson {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr int decimal_bias = 6176;
constexpr int largest_decimal_exponent = 6111;
constexpr Wide decimal_coefficient_limit = Wide{100'000'000'000'000'000} * 100'000'000'000'000'000;
constexpr Wide double_mantissa_limit = Wide{1} << 53;

template <class Number>
std::string_view bytes_of(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

OwnedValue integer(std::int64_t number) { return OwnedValue({Type::int64, bytes_of(number)}); }

OwnedValue canonical_double(double number) {
  if (number >= -0x1p63 && number < 0x1p63 && number == std::trunc(number)) {
    return integer(static_cast<std::int64_t>(number));
  }
  if (std::isnan(number)) number = std::numeric_limits<double>::quiet_NaN();
  return OwnedValue({Type::float64, bytes_of(number)});
}

/// A finite decimal other than zero.
struct Decimal {
  bool negative;
  Wide coefficient;
  int exponent;

  void drop_trailing_zeros() {
    for (; coefficient % 10 == 0 && exponent < largest_decimal_exponent; ++exponent) {
      coefficient /= 10;
    }
  }

  [[nodiscard]] std::optional<std::int64_t> exact_integer() const {
    const Wide largest = (Wide{1} << 63) - (negative ? 0 : 1);
    Wide magnitude = coefficient;
    for (int tens = 0; tens < exponent && magnitude <= largest; ++tens) magnitude *= 10;
    if (exponent < 0 || magnitude > largest) return std::nullopt;
    return static_cast<std::int64_t>(negative ? -magnitude : magnitude);
  }

  /// Ten is two times five, and a double has room for any of the twos, so the fives decide.
  [[nodiscard]] std::optional<double> exact_double() const {
    Wide mantissa = coefficient;
    int twos = exponent;
    for (; mantissa % 2 == 0; ++twos) mantissa /= 2;
    for (int fives = exponent; fives < 0; ++fives) {
      if (mantissa % 5 != 0) return std::nullopt;
      mantissa /= 5;
    }
    for (int fives = 0; fives < exponent && mantissa < double_mantissa_limit; ++fives) {
      mantissa *= 5;
    }
    if (mantissa >= double_mantissa_limit) return std::nullopt;
    return std::ldexp(static_cast<double>(mantissa) * (negative ? -1 : 1), twos);
  }

  [[nodiscard]] Wide bits() const {
    return (Wide{negative} << 127) | (static_cast<Wide>(exponent + decimal_bias) << 113) |
           coefficient;
  }
};

OwnedValue canonical_decimal(Wide bits) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const bool negative = (bits >> 127) != 0;
  const auto combination = static_cast<unsigned>(bits >> 122) & 0x1f;
  if (combination == 0x1f) return canonical_double(std::numeric_limits<double>::quiet_NaN());
  if (combination == 0x1e) return canonical_double(negative ? -infinity : infinity);

  Decimal decimal{.negative = negative,
                  .coefficient = bits & ((Wide{1} << 113) - 1),
                  .exponent = static_cast<int>((bits >> 113) & 0x3fff) - decimal_bias};
  // IEEE 754 reads a coefficient of more than 34 digits as zero.
  const bool overlong = combination >= 0x18 || decimal.coefficient >= decimal_coefficient_limit;
  if (overlong || decimal.coefficient == 0) return integer(0);
  decimal.drop_trailing_zeros();
  if (const auto exact = decimal.exact_integer()) return integer(*exact);
  if (const auto exact = decimal.exact_double()) return canonical_double(*exact);
  return OwnedValue({Type::decimal128, bytes_of(decimal.bits())});
}

OwnedValue canonical(Value value);

OwnedDocument canonical_container(Type type, Document container) {
  Builder built(type);
  for (const Element& element : container) {
    built.value(element.name, canonical(element.value).view());
  }
  return built.finish();
}

OwnedValue canonical(Value value) {
  switch (value.type) {
    case Type::int32:
      return integer(value.as_integer());
    case Type::float64:
      return canonical_double(load<double>(&value.bytes.front()));
    case Type::decimal128:
      return canonical_decimal(load<Wide>(&value.bytes.front()));
    case Type::symbol:
      return OwnedValue({Type::string, value.bytes});
    case Type::document:
    case Type::array:
      return OwnedValue(
          {value.type, canonical_container(value.type, value.as_document()).view().bytes()});
    case Type::code_with_scope: {
      const std::string_view code =
          value.bytes.substr(4, encoded_size(Type::code, &value.bytes[4]));
      const OwnedDocument scope =
          canonical_container(Type::document, Document(value.bytes.substr(4 + code.size())));
      const auto size = static_cast<std::uint32_t>(4 + code.size() + scope.view().bytes().size());
      return OwnedValue(
          {value.type, std::string(bytes_of(size)).append(code).append(scope.view().bytes())});
    }
    default:
      return OwnedValue(value);
  }
}

bool is_always_canonical(Type type) {
  return type == Type::object_id || type == Type::string || type == Type::int64 ||
         type == Type::binary || type == Type::date;
}

std::uint64_t hash_of_canonical(Value value) {
  return XXH3_64bits_withSeed(value.bytes.data(), value.bytes.size(),
                              static_cast<std::uint64_t>(value.type) * 0x9e3779b97f4a7c15);
}

}  // namespace

std::string canonical_id(Value id) {
  const OwnedValue chosen = canonical(id);
  return std::string(1, static_cast<char>(chosen.view().type)).append(chosen.view().bytes);
}

bool same_id(Value left, Value right) {
  if (left == right) return true;
  if (left.type == right.type && (is_always_canonical(left.type) || left.type == Type::int32)) {
    return false;
  }
  return canonical(left) == canonical(right);
}

std::uint64_t id_hash(Value id) {
  if (is_always_canonical(id.type)) return hash_of_canonical(id);
  if (id.type == Type::int32) return hash_of_canonical({Type::int64, bytes_of(id.as_integer())});
  return hash_of_canonical(canonical(id).view());
}

}  // namespace leafcutter::bson
