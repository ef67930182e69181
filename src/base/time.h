#pragma once

#include <algorithm>
#include <chrono>

namespace leafcutter {

using Duration = std::chrono::milliseconds;
/// For measuring waits; never stored.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
/// For what is stored or shown.
using WallTime = std::chrono::sys_time<Duration>;

/// The growing pauses between attempts at something that keeps failing.
class Backoff {
 public:
  [[nodiscard]] Duration next() {
    pause_ = std::clamp(pause_ * 2, shortest, longest);
    return pause_;
  }
  void reset() { pause_ = {}; }

 private:
  static constexpr Duration shortest{50};
  // Short enough that delivery goes on soon after an election.
  static constexpr Duration longest{2000};
  Duration pause_{};
};

}  // namespace leafcutter
