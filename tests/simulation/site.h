#pragma once

#include <deque>

#include "simulation/cluster.h"
#include "simulation/destination.h"
#include "simulation/fake_store.h"
#include "simulation/scenario.h"
#include "simulation/traffic.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

/// All that outlives a process: the servers, the file and the state.
struct Site {
  Site(std::uint64_t seed, Scenario (*draw)(Dice&)) : world(seed), scenario(draw(world.dice)) {
    for (const SinkPlan& plan : scenario.sinks) destinations.emplace_back(plan);
    traffic.populate();
  }

  /// What the sink would resume from.
  [[nodiscard]] std::optional<Checkpoint> checkpoint_of(const Destination& destination) {
    const Records& records = destination.plan.commits() ? destination.checkpoint
                                                        : state.checkpoints[destination.plan.name];
    return decode_checkpoint(records.list()).value();
  }

  void deliver_all_delayed() {
    for (Destination& each : destinations) {
      while (!each.delayed.empty()) each.deliver_delayed(world.dice.below(each.delayed.size()));
    }
  }

  World world;
  Scenario scenario;
  Cluster cluster;
  Traffic traffic{world.dice, scenario, cluster};
  State state;
  std::deque<Destination> destinations;
};

}  // namespace leafcutter::simulation
