#pragma once

#include <deque>
#include <vector>

#include "base/budget.h"
#include "engine/copier.h"
#include "engine/outlet.h"
#include "engine/sequencer.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Sinks that move together: they share batches, lookups and the reads of a copy, and so wait for
/// each other. Each brings its equal share of `memory`. It may have none.
class Convoy {
 public:
  Convoy(const Wiring& wiring, Sequence& sequence, const GiveUp& give_up)
      : budget(wiring.config.memory),
        sequencer(wiring, sequence, budget, give_up),
        copier(wiring, sequencer, give_up),
        share_(wiring.config.memory / wiring.config.sinks.size()) {}

  void add(Outlet& outlet) {
    sequencer.add(outlet);
    budget.set_limit(share_ * size());
  }

  void remove(Outlet& outlet) {
    sequencer.remove(outlet);
    copier.forget(outlet);
    if (size() > 0) budget.set_limit(share_ * size());
  }

  [[nodiscard]] const std::vector<Outlet*>& outlets() const { return sequencer.outlets(); }
  [[nodiscard]] std::size_t size() const { return outlets().size(); }
  [[nodiscard]] const Position& position() const { return sequencer.position(); }
  [[nodiscard]] bool has_room() const { return budget.admits_stream(); }

  MemoryBudget budget;
  Sequencer sequencer;
  Copier copier;

 private:
  std::size_t share_;
};

/// As many as there are sinks, so that there is always an empty one for a sink that needs it.
using Convoys = std::deque<Convoy>;

}  // namespace leafcutter
