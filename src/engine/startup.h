#pragma once

#include <optional>
#include <vector>

#include "engine/outlet.h"
#include "engine/resync.h"
#include "engine/retrier.h"
#include "engine/wiring.h"

namespace leafcutter {

struct Start {
  Deployment deployment;
  ClusterTime time;  ///< At or after every write made before start-up.
  std::vector<SinkStart> sinks;
  Addresses addresses;
};

/// Blocks while it decides what each sink needs, saves that, raises the epoch and claims the
/// targets. It changes nothing unless every check passes. The caller holds the store's lock.
/// `history_lost_at`: the oplog is known not to reach back to this time.
[[nodiscard]] Result<Start> start_up(const Wiring& wiring, const Persistence& persist,
                                     std::optional<ClusterTime> history_lost_at);

}  // namespace leafcutter
