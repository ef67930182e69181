#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/load.h"

namespace leafcutter::config {

/// A value of the file, with aliases, merge keys and variables resolved. Its texts are valid UTF-8
/// without NUL, and the keys of a map are distinct.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;    ///< Under which it stands in a map.
  Location location;  ///< Of the key, if it has one.
  std::string text;
  bool quoted = false;  ///< A string, whatever it looks like.
  std::vector<Node> children;

  [[nodiscard]] bool is_null() const { return kind == Kind::null; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }

  [[nodiscard]] const Node* find(std::string_view name) const {
    for (const Node& child : children) {
      if (child.key == name) return &child;
    }
    return nullptr;
  }
};

/// Reads the one YAML document of `text`.
[[nodiscard]] Result<Node> parse_yaml(std::string_view text, const std::string& file,
                                      const Environment& environment);

}  // namespace leafcutter::config
