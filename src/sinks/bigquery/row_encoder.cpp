#include "sinks/bigquery/row_encoder.h"

#include <algorithm>
#include <nlohmann/detail/conversions/to_chars.hpp>
#include <utility>

#include "base/bytes.h"
#include "bson/json.h"
#include "bson/spelling.h"
#include "formats/row_fields.h"

namespace leafcutter::bigquery {
namespace {

namespace row = formats::row;

static_assert(row::fields.size() < 16, "a tag must fit one byte");

enum class Wire : std::uint8_t { varint = 0, delimited = 2 };

std::ptrdiff_t number_of(const row::Field& field) { return &field - row::fields.data() + 1; }

void append_tag(std::ptrdiff_t number, Wire wire, std::string& out) {
  out += static_cast<char>(number << 3 | std::to_underlying(wire));
}

void append_varint(std::uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

void append_time(const row::Field& field, std::int64_t milliseconds, std::string& out) {
  // A worker takes the time from a message, and BigQuery has only the years 1 to 9999.
  constexpr std::int64_t latest = 253'402'300'799'999;
  append_tag(number_of(field), Wire::varint, out);
  append_varint(
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(milliseconds, 0, latest) * 1000), out);
}

/// The length comes first but is known last, so the content moves unless that takes `guess` bytes.
template <class Write>
void append_delimited(std::ptrdiff_t number, std::size_t guess, std::string& out, Write write) {
  append_tag(number, Wire::delimited, out);
  const std::size_t start = out.size();
  out.append(guess, '\0');
  write();
  std::string length;
  append_varint(out.size() - start - guess, length);
  out.replace(start, guess, length);
}

/// BigQuery's parser refuses a number that differs from how it would print that double, which it
/// does with this library, and not always in the fewest digits: 67.174118 is 67.17411800000001.
char* spell_as_bigquery(char* out, double number) {
  return nlohmann::detail::to_chars(out, out + bson::longest_spelling, number);
}

template <class Write>
void append_text(const row::Field& field, std::string& out, Write write) {
  append_delimited(number_of(field), field.type == row::Type::json ? 2 : 1, out, write);
}

const row::Field& field_named(std::string_view name) {
  return *std::ranges::find(row::fields, name, &row::Field::name);
}

void append_columns(bson::Document values, bson::KeyType bare, WallTime now, std::string_view only,
                    std::string& out) {
  append_time(field_named(row::loaded_at), now.time_since_epoch().count(), out);
  for (const bson::Element& element : values) {
    const row::Field& field = field_named(element.name);
    const bool is_json = field.type == row::Type::json;
    if (!only.empty() && ((is_json && field.name != only) ||
                          (field.name == row::provenance && only != row::document))) {
      continue;
    }
    if (field.type == row::Type::timestamp) {
      append_time(field, element.value.as_integer(), out);
    } else if (is_json) {
      append_text(field, out,
                  [&] { bson::append_plain_json(element.value, spell_as_bigquery, out); });
    } else if (field.name == row::id) {
      append_text(field, out, [&] { append_key_text(element.value, bare, out); });
    } else {
      append_text(field, out, [&] { out += element.value.as_string(); });
    }
  }
}

}  // namespace

void append_key_text(bson::Value id, bson::KeyType bare, std::string& out) {
  if (const bson::Value foreign = bson::foreign_key_of(id)) {
    out += foreign.as_string();
  } else {
    bson::append_key(id, bare, out);
  }
}

void append_row(bson::Document values, bson::KeyType bare, WallTime now, std::string& rows,
                std::string_view only) {
  constexpr std::ptrdiff_t serialized_rows = 1;
  append_delimited(serialized_rows, 2, rows,
                   [&] { append_columns(values, bare, now, only, rows); });
}

std::vector<std::string_view> json_columns(bson::Document values) {
  std::vector<std::string_view> names;
  for (const bson::Element& element : values) {
    if (field_named(element.name).type == row::Type::json) names.push_back(element.name);
  }
  return names;
}

}  // namespace leafcutter::bigquery
