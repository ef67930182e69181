#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "bson/view.h"

/// How single values read as text, in plain JSON and in keys. Each `spell` function writes at
/// `out`, where the caller has made room, and returns the end.
namespace leafcutter::bson {

/// Room enough for a UUID, a date, a double or a decimal.
inline constexpr std::size_t longest_spelling = 48;

char* spell_hex(char* out, std::string_view bytes);
char* spell_base64(char* out, std::string_view bytes);
char* spell_uuid(char* out, std::string_view bytes);
/// ISO 8601 in UTC. A year outside 0 to 9999 has a sign and six digits or more.
char* spell_date(char* out, std::int64_t milliseconds);
/// The shortest text that reads back exactly, and never like an integer. `number` is finite.
char* spell_double(char* out, double number);
char* spell_decimal(char* out, std::string_view bytes);

/// As Java's ISO_DATE_TIME: no zeros end the fraction, and a year has four digits or more.
char* spell_java_date(char* out, std::int64_t milliseconds);
/// As Java's Double.toString, from Java 19 on. `number` is finite.
char* spell_java_double(char* out, double number);

[[nodiscard]] std::string iso_date(std::int64_t milliseconds);

inline constexpr std::uint8_t uuid_subtype = 4;

[[nodiscard]] inline bool is_uuid(Value value) {
  return value.as_binary().size() == 16 && value.bytes[4] == uuid_subtype;
}

/// This subtype repeats its length before the data.
inline constexpr std::uint8_t old_binary_subtype = 2;

/// What JSON shows of a binary value.
[[nodiscard]] inline std::string_view binary_data(Value value) {
  const std::string_view data = value.as_binary();
  return value.bytes[4] == old_binary_subtype && data.size() >= 4 ? data.substr(4) : data;
}

/// Whether relaxed Extended JSON writes the date as text: in the years 1970 to 9999.
[[nodiscard]] inline bool is_relaxed_as_text(std::int64_t milliseconds) {
  return milliseconds >= 0 && milliseconds < 253'402'300'800'000;
}

/// The size of the UTF-8 character that `text` starts with, or 0 if it is not a valid one.
[[nodiscard]] inline std::size_t character_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return 0;
  // These bounds keep out overlong forms, surrogates and what lies above U+10FFFF.
  const int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  const auto second = static_cast<unsigned char>(text[1]);
  if (second < lowest || second > highest) return 0;
  for (std::size_t at = 2; at < size; ++at) {
    if ((text[at] & 0xc0) != 0x80) return 0;
  }
  return size;
}

}  // namespace leafcutter::bson
