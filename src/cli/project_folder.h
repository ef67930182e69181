#pragma once

#include <filesystem>
#include <span>

#include "dbt/files.h"

namespace leafcutter::cli {

/// The files of a dbt project that may be generated ones. A folder that is missing has none.
[[nodiscard]] Result<dbt::Files> read_project(const std::filesystem::path& folder);

/// Carries out the steps, and prints what it did and what it left. A file is replaced whole or not
/// at all.
[[nodiscard]] Result<> update_project(const std::filesystem::path& folder,
                                      std::span<const dbt::FileStep> steps);

}  // namespace leafcutter::cli
