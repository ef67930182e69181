#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/node.h"

namespace leafcutter::importing {

using config::Node;

/// Of a repeated key the last counts, as in Kafka Connect. An error gives the line and quotes
/// nothing.
[[nodiscard]] Result<Node> parse_json(std::string_view text, const std::string& file);

/// JSON inside a setting, which Java's driver reads: names may be bare, strings in single quotes,
/// and regular expressions between slashes.
[[nodiscard]] Result<Node> parse_loose_json(std::string_view text);

[[nodiscard]] inline Node text_node(std::string key, std::string text) {
  return {
      .kind = Node::Kind::scalar, .key = std::move(key), .text = std::move(text), .quoted = true};
}

[[nodiscard]] inline Node map_node(std::string key, std::vector<Node> children) {
  return {.kind = Node::Kind::map, .key = std::move(key), .children = std::move(children)};
}

[[nodiscard]] inline Node list_node(std::string key, std::vector<Node> children) {
  return {.kind = Node::Kind::list, .key = std::move(key), .children = std::move(children)};
}

}  // namespace leafcutter::importing
