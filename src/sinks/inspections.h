#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "sinks/roster.h"

namespace leafcutter {

/// What Sink::inspect last said of each target. The caller plans by that, so a claim must not cover
/// up a drop that came in between. Any thread may call it.
class Inspections {
 public:
  void note(const Route& route, const TargetState& state) {
    const std::scoped_lock guard(mutex_);
    part_epochs_[route.target] = state.part_epochs;
  }

  /// Roster::claim, unless some part has lost a claim that it had: that is Cause::target_gone.
  [[nodiscard]] Result<std::vector<Holding>> claim(Roster& roster, Tenancy found,
                                                   const Holding& claimant, const Route& route,
                                                   std::string_view setup = {}) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<std::uint64_t>> part_epochs_;
};

}  // namespace leafcutter
