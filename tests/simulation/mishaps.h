#pragma once

#include "simulation/site.h"

namespace leafcutter::simulation {

/// What operators and failing servers do, as far as the scenario allows.
class Mishaps {
 public:
  explicit Mishaps(Site& site) : site_(site), dice_(site.world.dice), scenario_(site.scenario) {}

  void strike_running();
  void strike_stopped();

  /// Whether the copies may be wrong in a way that only a start-up can find.
  [[nodiscard]] bool needs_start_up() const { return needs_start_up_; }
  void note_start_up() { needs_start_up_ = false; }
  [[nodiscard]] std::size_t rollovers() const { return rollovers_; }

 private:
  [[nodiscard]] Destination& any_destination();
  void roll_oplog_over();
  void lose_state();
  void reconfigure();
  void meddle();

  Site& site_;
  Dice& dice_;
  Scenario& scenario_;
  bool needs_start_up_ = true;
  std::size_t rollovers_ = 0;
};

}  // namespace leafcutter::simulation
