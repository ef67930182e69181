#pragma once

#include <array>
#include <span>
#include <string_view>

#include "dbt/files.h"
#include "dbt/findings.h"

namespace leafcutter::dbt {

/// Generated files lie below these, or at the top of the project.
inline constexpr std::array<std::string_view, 2> generated_folders{"models", "macros"};

/// Every file of the project over a BigQuery sink, whose `credentials` must be an absolute path.
/// Refuses subjects that share a target.
[[nodiscard]] Result<Files> project_files(const SinkConfig& sink,
                                          std::span<const Subject> subjects);

}  // namespace leafcutter::dbt
