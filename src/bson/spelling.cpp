#include "bson/spelling.h"

#include <bson/bson.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

namespace leafcutter::bson {
namespace {

char* spell_digits(char* out, std::uint32_t number, int width) {
  for (int at = width - 1; at >= 0; --at, number /= 10) {
    out[at] = static_cast<char>('0' + (number % 10));
  }
  return out + width;
}

char* spell_part(char* out, char separator, std::uint32_t number, int width) {
  *out = separator;
  return spell_digits(out + 1, number, width);
}

char* spell_year(char* out, std::int64_t year, int signed_width) {
  const auto magnitude = static_cast<std::uint32_t>(std::abs(year));
  if (year >= 0 && year <= 9999) return spell_digits(out, magnitude, 4);
  int width = 0;
  for (std::uint32_t rest = magnitude; rest > 0; rest /= 10) ++width;
  return spell_part(out, year < 0 ? '-' : '+', magnitude, std::max(width, signed_width));
}

/// A date up to its milliseconds.
char* spell_moment(char* out, std::int64_t milliseconds, int signed_year_width) {
  // std::chrono's years end at 32767, but the calendar repeats every 400 years.
  constexpr std::int64_t day = 86'400'000;
  constexpr std::int64_t cycle = 146'097 * day;
  std::int64_t cycles = milliseconds / cycle;
  std::int64_t rest = milliseconds % cycle;
  if (rest < 0) {
    rest += cycle;
    --cycles;
  }
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(rest / day))};
  const auto time = static_cast<std::uint32_t>(rest % day);
  out = spell_year(out, static_cast<int>(date.year()) + (cycles * 400), signed_year_width);
  out = spell_part(out, '-', static_cast<unsigned>(date.month()), 2);
  out = spell_part(out, '-', static_cast<unsigned>(date.day()), 2);
  out = spell_part(out, 'T', time / 3'600'000, 2);
  out = spell_part(out, ':', time / 60'000 % 60, 2);
  out = spell_part(out, ':', time / 1000 % 60, 2);
  return spell_part(out, '.', time % 1000, 3);
}

}  // namespace

char* spell_hex(char* out, std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char byte : bytes) {
    *out++ = digits[static_cast<unsigned char>(byte) >> 4];
    *out++ = digits[byte & 0xf];
  }
  return out;
}

char* spell_base64(char* out, std::string_view bytes) {
  return out + EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out),
                               reinterpret_cast<const unsigned char*>(bytes.data()),
                               static_cast<int>(bytes.size()));
}

char* spell_uuid(char* out, std::string_view bytes) {
  for (const std::size_t size : {4, 2, 2, 2}) {
    out = spell_hex(out, bytes.substr(0, size));
    *out++ = '-';
    bytes.remove_prefix(size);
  }
  return spell_hex(out, bytes);
}

char* spell_date(char* out, std::int64_t milliseconds) {
  return std::copy_n("Z", 1, spell_moment(out, milliseconds, 6));
}

char* spell_java_date(char* out, std::int64_t milliseconds) {
  out = spell_moment(out, milliseconds, 4);
  while (out[-1] == '0') --out;
  return std::copy_n("Z", 1, out[-1] == '.' ? out - 1 : out);
}

char* spell_double(char* out, double number) {
  char* const end = std::to_chars(out, out + longest_spelling, number).ptr;
  const bool is_marked = std::any_of(out, end, [](char c) { return c == '.' || c == 'e'; });
  return is_marked ? end : std::copy_n(".0", 2, end);
}

char* spell_java_double(char* out, double number) {
  char* const limit = out + longest_spelling;
  if (const double size = std::abs(number); size == 0 || (size >= 1e-3 && size < 1e7)) {
    char* const end = std::to_chars(out, limit, number, std::chars_format::fixed).ptr;
    return std::find(out, end, '.') != end ? end : std::copy_n(".0", 2, end);
  }
  char* end = std::to_chars(out, limit, number, std::chars_format::scientific).ptr;
  // Java writes at least two digits, and the nearest two: 4.9E-324, where 5e-324 would do.
  if (std::find(out, end, '.') == end) {
    end = std::to_chars(out, limit, number, std::chars_format::scientific, 1).ptr;
  }
  char* const exponent = std::find(out, end, 'e');
  *exponent = 'E';
  int power = 0;
  std::from_chars(exponent + (exponent[1] == '+' ? 2 : 1), end, power);
  return std::to_chars(exponent + 1, limit, power).ptr;
}

char* spell_decimal(char* out, std::string_view bytes) {
  static_assert(BSON_DECIMAL128_STRING <= longest_spelling);
  const auto decimal = load<bson_decimal128_t>(&bytes.front());
  bson_decimal128_to_string(&decimal, out);
  return out + std::strlen(out);
}

std::string iso_date(std::int64_t milliseconds) {
  std::array<char, longest_spelling> text{};
  return {text.data(), spell_date(text.data(), milliseconds)};
}

}  // namespace leafcutter::bson
