#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

/// Dotted paths, such as `cards.pin`.
namespace leafcutter::field_path {

[[nodiscard]] std::vector<std::string_view> segments(std::string_view path);

/// Up to and with the last dot; empty at the top level.
[[nodiscard]] inline std::string_view parent(std::string_view path) {
  return path.substr(0, path.rfind('.') + 1);
}

[[nodiscard]] inline std::string_view leaf(std::string_view path) {
  return path.substr(parent(path).size());
}

/// Whether the segment could be a position in an array.
[[nodiscard]] inline bool is_position(std::string_view segment) {
  return !segment.empty() &&
         std::ranges::all_of(segment, [](char c) { return c >= '0' && c <= '9'; });
}

/// Whether `path` is `outer` or lies below it.
[[nodiscard]] inline bool is_within(std::string_view path, std::string_view outer) {
  return path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '.');
}

[[nodiscard]] inline bool overlap(std::string_view left, std::string_view right) {
  return is_within(left, right) || is_within(right, left);
}

/// Whether an excluded or hashed path takes in the whole of `path`. It reaches through positions,
/// so `cards.pin` covers `cards.0.pin`.
[[nodiscard]] bool covers(std::string_view restricted, std::string_view path);

/// Whether it takes in only something below `path`.
[[nodiscard]] bool covers_part(std::string_view restricted, std::string_view path);

}  // namespace leafcutter::field_path
