#pragma once

#include <string>

#include "config/config.h"

namespace leafcutter {

/// Whether the file's `collections` match the name, and the sink takes it.
[[nodiscard]] bool is_routed(const Config& config, const SinkConfig& sink, const Namespace& name);

/// The sink's `target` for a collection. Fails if the sink may not write to that name.
[[nodiscard]] Result<std::string> target_name(const SinkConfig& sink, const Namespace& name);

/// Refuses, as far as the file alone shows them, illegal targets, two collections on one target,
/// and rules of several entries that contradict each other.
[[nodiscard]] Result<> check_routes(const Config& config);

/// Equal for two paths that lead to one file, which need not exist.
[[nodiscard]] std::filesystem::path resolved(const std::filesystem::path& path);

}  // namespace leafcutter
