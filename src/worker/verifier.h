#pragma once

#include <vector>

#include "engine/verifier.h"
#include "worker/wiring.h"

namespace leafcutter::worker {

/// As the engine's verify, with the last record of each key in a topic for the source.
[[nodiscard]] Result<std::vector<Verdict>> verify(const Wiring& wiring,
                                                  const ReportDifferences& report,
                                                  const ShowProgress& show_progress);

}  // namespace leafcutter::worker
