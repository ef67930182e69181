#pragma once

#include <filesystem>

#include "base/error.h"
#include "clients/sqlite.h"

namespace leafcutter {

/// Opens a state file, and lays out the tables of a new one. Refuses, without changing it, a file
/// that is damaged, is some other database, or has a newer format.
[[nodiscard]] Result<sqlite::Database> open_state_file(const std::filesystem::path& path);

}  // namespace leafcutter
