#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "config/destinations.h"
#include "config/node.h"

/// Nodes as typed values. A message names the key and never the value, which may be a secret that
/// was typed in the wrong place.
namespace leafcutter::config {

using Words = std::vector<std::string_view>;

/// Refuses anything but a map with `known` keys. `place` reads like "sink search".
[[nodiscard]] Result<> check_keys(const Node& map, std::string_view place, const Words& known);

[[nodiscard]] Result<const Node*> require(const Node& map, std::string_view key,
                                          std::string_view place, std::string_view example);

/// Leaves `value` as it is if the key is absent.
template <class T, class Reader, class... Arguments>
[[nodiscard]] Result<> read_optional(const Node& map, std::string_view key, T& value, Reader reader,
                                     const Arguments&... arguments) {
  if (const Node* node = map.find(key)) {
    LC_ASSIGN(auto read, reader(*node, arguments...));
    value = static_cast<T>(std::move(read));
  }
  return {};
}

/// Never empty.
[[nodiscard]] Result<std::string> read_text(const Node& node);
[[nodiscard]] Result<bool> read_boolean(const Node& node);
[[nodiscard]] Result<std::size_t> read_count(const Node& node, std::size_t most);
/// The bounds are written as in the file.
[[nodiscard]] Result<std::size_t> read_size(const Node& node, std::string_view least,
                                            std::string_view most);
[[nodiscard]] Result<Duration> read_duration(const Node& node, std::string_view most);
[[nodiscard]] Result<std::string> read_mongodb_uri(const Node& node);
/// Relative to the folder of the file.
[[nodiscard]] Result<std::filesystem::path> read_file_path(const Node& node);
[[nodiscard]] Result<TlsConfig> read_tls(const Node& node);

/// The place of the value among `choices`, which follow the order of their enum.
[[nodiscard]] Result<std::size_t> read_choice(const Node& node, const Words& choices);

/// The items of a list, each under the list's key.
[[nodiscard]] Result<std::vector<Node>> read_list(const Node& node, std::string_view example);

/// For the name of a pipeline or a sink.
[[nodiscard]] Result<> check_name(std::string_view name, const Location& location);

}  // namespace leafcutter::config
