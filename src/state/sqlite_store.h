#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/error.h"
#include "ports/store.h"

namespace leafcutter {

/// Opens the state of `pipeline` in a SQLite file, which is created if there is none.
[[nodiscard]] Result<std::unique_ptr<Store>> open_sqlite_store(const std::filesystem::path& path,
                                                               const std::string& pipeline);

}  // namespace leafcutter
