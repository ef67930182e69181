#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/elasticsearch/faults.h"

/// The replies that have an entry for each document.
namespace leafcutter::search {

/// Asks `_bulk` for what faults_of_bulk reads. The status keeps the good items in their places.
[[nodiscard]] std::string bulk_path();

/// Both may enlarge the capacity of `body`.
[[nodiscard]] Result<std::vector<ItemFault>> faults_of_bulk(std::string& body, std::size_t items);

/// Each `_source` as it was written, as a view into `body`.
[[nodiscard]] Result<std::vector<std::optional<std::string_view>>> sources_of_mget(
    std::string& body, std::size_t items, std::string_view target);

enum class Field : std::uint8_t { absent, null, set };

/// At the top level of a JSON object.
[[nodiscard]] Field find_field(std::string_view object, std::string_view name);

}  // namespace leafcutter::search
