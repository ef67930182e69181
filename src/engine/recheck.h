#pragma once

#include <vector>

#include "engine/comparison.h"
#include "engine/retrier.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Blocks until the running process, if there is one, has delivered all up to `time` to the sink
/// and has no copy or sweep left. Fails if that process stops getting closer.
[[nodiscard]] Result<> await_delivery(const Wiring& wiring, const SinkConfig& sink,
                                      ClusterTime time);

/// Tells differences from lag. It lets the running process catch up, compares the suspects again,
/// and then asks the stream which of them were written meanwhile; those are about to be copied
/// anew.
[[nodiscard]] Result<std::vector<Difference>> recheck(const Wiring& wiring,
                                                      const Persistence& persist,
                                                      const SinkConfig& sink, TargetReader& target,
                                                      std::vector<Difference> suspects);

}  // namespace leafcutter
