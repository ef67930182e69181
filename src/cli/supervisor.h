#pragma once

#include "cli/commands.h"
#include "ports/store.h"

namespace leafcutter::cli {

/// Runs the pipeline until it is stopped or, with `once`, has caught up. The caller holds the
/// store's lock, unless it is a worker.
[[nodiscard]] Result<> supervise(const Config& config, Store& store, bool once);

/// Whether another process runs the pipeline: the holder of the store's lock, or any worker.
[[nodiscard]] Result<bool> is_running(const Config& config, Store& store);

/// Catches up and does what was entered in the store, unless a running process will. Says whether
/// it did.
[[nodiscard]] Result<bool> run_once_unless_running(const Config& config);

/// Returns once every repair and retry in the store is done, by a running process or else by this
/// one.
[[nodiscard]] Result<> settle_parked_keys(const Config& config, Store& store);

/// Exit::not_whole, with a warning, if any document is parked.
[[nodiscard]] Result<Exit> judge_rejects(const Config& config, Store& store);

}  // namespace leafcutter::cli
