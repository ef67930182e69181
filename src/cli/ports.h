#pragma once

#include <memory>

#include "engine/thread_scheduler.h"
#include "engine/wiring.h"

namespace leafcutter::cli {

/// How long a command that is meant to end gives a server that is down.
inline constexpr Duration patience_of_commands = std::chrono::minutes(1);

[[nodiscard]] inline Patience patience_of_run(bool once) {
  return once ? Patience(patience_of_commands) : std::nullopt;
}

[[nodiscard]] Result<std::unique_ptr<Source>> open_source(const Config& config,
                                                          const Persistence& persist);

/// With the real sinks of the file.
[[nodiscard]] Wiring wire(const Config& config, Source& source, Store& store, Scheduler& scheduler,
                          Patience patience);

[[nodiscard]] Result<std::unique_ptr<Store>> open_store(const Config& config);
/// That of another partition of the same pipeline.
[[nodiscard]] Result<std::unique_ptr<Store>> open_store(const Config& config, Partition partition);

}  // namespace leafcutter::cli
