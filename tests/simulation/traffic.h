#pragma once

#include "simulation/cluster.h"
#include "simulation/scenario.h"

namespace leafcutter::simulation {

/// What the application and its administrators do to the source.
class Traffic {
 public:
  Traffic(Dice& dice, const Scenario& scenario, Cluster& cluster)
      : dice_(dice), scenario_(scenario), cluster_(cluster) {}

  void populate();
  /// Does one thing: a write, a transaction, a change to a collection, or a write elsewhere.
  void act();

  /// Restrictions can follow a rename only if the engine can learn of it.
  void allow_renames_of_restricted() { may_rename_restricted_ = true; }

 private:
  void write(Name name, Key key);
  void reshape(Name name);
  [[nodiscard]] Version draw_version(const Table& table, Key key);

  Dice& dice_;
  const Scenario& scenario_;
  Cluster& cluster_;
  bool may_rename_restricted_ = false;
};

}  // namespace leafcutter::simulation
