#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace leafcutter {

/// The name of a collection. A database's name holds no dot; a collection's may.
struct Namespace {
  std::string database;
  std::string collection;

  [[nodiscard]] static Namespace parse(std::string_view text) {
    const std::size_t dot = text.find('.');
    if (dot == std::string_view::npos) return {std::string(text), {}};
    return {std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
  }

  [[nodiscard]] std::string text() const { return database + '.' + collection; }
  auto operator<=>(const Namespace&) const = default;
};

/// Where a MongoDB sink keeps its marks and fences, in each database that it writes.
inline constexpr std::string_view marks_collection = "_leafcutter";

}  // namespace leafcutter
