#pragma once

#include <memory>
#include <vector>

#include "engine/thread_scheduler.h"
#include "engine/wiring.h"

namespace leafcutter::cli {

/// How long a command that is meant to end gives a server that is down.
inline constexpr Duration patience_of_commands = std::chrono::minutes(1);

/// The real source and sinks of a file.
struct Ports {
  [[nodiscard]] static Result<Ports> open(const Config& config, const Persistence& persist);
  [[nodiscard]] Wiring wire(const Config& config, Store& store, Scheduler& scheduler,
                            Patience patience) const;

  std::unique_ptr<Source> source;
  std::vector<std::unique_ptr<Sink>> sinks;
};

[[nodiscard]] Result<std::unique_ptr<Store>> open_store(const Config& config);

}  // namespace leafcutter::cli
