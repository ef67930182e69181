#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/comparison.h"
#include "engine/progress.h"
#include "engine/wiring.h"

namespace leafcutter {

/// The result for one collection in one sink.
struct Verdict {
  std::string sink;
  Namespace collection;
  std::int64_t documents = 0;  ///< In the source, after `where`.
  std::int64_t missing = 0;
  std::int64_t extra = 0;
  std::int64_t different = 0;
  std::string skipped;  ///< Why it was not compared to the end, if so.

  void count(Mismatch kind) {
    missing += kind == Mismatch::missing ? 1 : 0;
    extra += kind == Mismatch::extra ? 1 : 0;
    different += kind >= Mismatch::different ? 1 : 0;
  }
};

/// Empty for a sink that can be verified.
[[nodiscard]] std::string reason_to_skip(const Config& config, const SinkConfig& sink);

/// Gets the confirmed differences a few thousand at a time, so that none need be kept.
using ReportDifferences = std::function<Result<>(std::span<const Difference>)>;

/// Compares each sink that shows documents with the source after the rules, one by one, in bounded
/// memory. It blocks, and changes nothing.
[[nodiscard]] Result<std::vector<Verdict>> verify(const Wiring& wiring,
                                                  const ReportDifferences& report,
                                                  const ShowProgress& show_progress);

}  // namespace leafcutter
