#include "config/field_path.h"

#include <optional>
#include <string>

namespace leafcutter::field_path {
namespace {

/// How many segments of `restricted` remain at the end of `path`; nothing if the two part ways.
std::optional<std::size_t> segments_left(std::string_view restricted, std::string_view path) {
  const std::vector<std::string_view> wanted = segments(restricted);
  std::size_t matched = 0;
  for (const std::string_view segment : segments(path)) {
    if (segment == wanted[matched]) {
      if (++matched == wanted.size()) break;
    } else if (matched == 0 || !is_position(segment)) {
      return std::nullopt;
    }
  }
  return wanted.size() - matched;
}

}  // namespace

std::vector<std::string_view> segments(std::string_view path) {
  std::vector<std::string_view> found;
  for (std::size_t dot = 0; dot != std::string_view::npos; path.remove_prefix(dot + 1)) {
    dot = path.find('.');
    found.push_back(path.substr(0, dot));
  }
  return found;
}

bool covers(std::string_view restricted, std::string_view path) {
  return segments_left(restricted, path) == 0U;
}

bool covers_part(std::string_view restricted, std::string_view path) {
  if (const std::optional<std::size_t> left = segments_left(restricted, path)) return *left > 0;
  // `cards.pin` gathers from every element, so `cards.0.pin` is part of it.
  std::string gathered;
  for (const std::string_view segment : segments(restricted)) {
    if (gathered.empty()) {
      gathered = segment;
    } else if (!is_position(segment) || segment.end() == restricted.end()) {
      gathered.append(".").append(segment);
    }
  }
  return segments_left(gathered, path).has_value();
}

}  // namespace leafcutter::field_path
