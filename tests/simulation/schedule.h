#pragma once

#include <optional>

#include "simulation/mishaps.h"
#include "simulation/process.h"
#include "simulation/site.h"

namespace leafcutter::simulation {

/// Runs one process after another on a site, the way that the supervisor and an operator would,
/// on one thread. Whatever goes wrong ends up in the world's `violation`.
class Schedule {
 public:
  explicit Schedule(Site& site);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  ~Schedule() {
    world_.meanwhile = [] {};
  }

  /// Writes, faults and mishaps for so many steps, with the checkpoints judged along the way.
  void storm(std::size_t steps);
  /// Faults and writes stop, `once` runs, and the copies are judged.
  void conclude();

  /// Starts a process, and lets it catch up. It then runs beside any other's port calls.
  void follow();
  /// Then every sink that is not down or paused must be right.
  void write_and_catch_up(std::size_t steps);
  void await_one_convoy();
  void set_writing(bool is_writing) { is_writing_ = is_writing; }

 private:
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] bool is_away(const Destination& destination) const;
  [[nodiscard]] const SinkRunner& runner_of(const Destination& destination) const;
  template <class Visit>
  void for_each_working_sink(Visit visit);

  void meanwhile();
  void launch(bool once);
  void step();
  void bury();
  void recover_destinations();
  void judge_outcome(const Error& error);
  void judge_checkpoints();
  void lull();
  void settle();
  void run_once();
  template <class IsDone>
  void run_until(std::string_view goal, IsDone is_done);

  Site& site_;
  World& world_;
  Dice& dice_;
  Mishaps mishaps_;
  std::optional<Process> process_;
  bool is_once_ = false;
  bool is_draining_ = false;
  bool is_writing_ = false;
  std::size_t depth_ = 0;
  std::optional<ClusterTime> first_started_at_;
};

}  // namespace leafcutter::simulation
