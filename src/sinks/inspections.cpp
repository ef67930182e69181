#include "sinks/inspections.h"

#include <ranges>

namespace leafcutter {

Result<std::vector<Holding>> Inspections::claim(Roster& roster, Tenancy found,
                                                const Holding& claimant, const Route& route,
                                                std::string_view setup) const {
  const TargetState now = roster.state(found, route.share);
  LC_ASSIGN(std::vector<Holding> displaced, roster.claim(found, claimant, route, setup));
  const std::scoped_lock guard(mutex_);
  const auto seen = part_epochs_.find(route.target);
  if (seen == part_epochs_.end()) return displaced;
  for (const auto [earlier, later] : std::views::zip(seen->second, now.part_epochs)) {
    if (later < earlier) {
      return halt(route.target + " was dropped or set back a moment ago", {}, Cause::target_gone);
    }
  }
  return displaced;
}

}  // namespace leafcutter
