#pragma once

#include "cli/commands.h"
#include "ports/store.h"

namespace leafcutter::cli {

/// Waits until the store's lock is ours. Meanwhile it checks the file against the source and the
/// sinks, and fails if this process could not take over.
[[nodiscard]] Result<> stand_by(const Config& config, Store& store);

}  // namespace leafcutter::cli
