#pragma once

#include <map>

#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/wiring.h"

namespace leafcutter {

/// What one sink is told before a resync, and when a target is whole: a log gets its `resync`
/// event, a sink that rebuilds begins and ends that, and one that copies indexes builds them.
class Bookends {
 public:
  Bookends(const Wiring& wiring, Outlet& outlet);

  void pump();
  [[nodiscard]] bool is_busy() const { return calling_.is_busy(); }

 private:
  void notify_log();
  void begin_next();
  void end_next();

  const Wiring& wiring_;
  Outlet& outlet_;
  Activity calling_;  ///< One for both, so that they never overtake each other.
  std::map<Namespace, std::uint64_t> notified_;  ///< The generation.
  std::uint64_t seen_triggers_ = 0;
  std::uint64_t awaited_version_ = 0;
};

}  // namespace leafcutter
