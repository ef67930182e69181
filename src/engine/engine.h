#pragma once

#include <deque>
#include <optional>

#include "base/budget.h"
#include "engine/copier.h"
#include "engine/indexer.h"
#include "engine/outlet.h"
#include "engine/reader.h"
#include "engine/request_watcher.h"
#include "engine/revisitor.h"
#include "engine/sequencer.h"
#include "engine/startup.h"
#include "engine/sweeper.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Keeps the sinks in step from where start-up left them. Call pump(), then the scheduler's wait()
/// until wake_time(), and again, on one thread, until there is an outcome. It may be dropped at any
/// moment, once the scheduler will run no more of its jobs.
class Engine {
 public:
  /// With `once` it ends when all that was written before start-up is delivered.
  Engine(const Wiring& wiring, Start start, bool once);

  /// Starts whatever can be started.
  void pump();
  [[nodiscard]] Instant wake_time() const;
  /// Takes in nothing more, and ends when what it holds is delivered.
  void drain();

  /// After Cause::history_lost or Cause::target_gone, a new start-up is the cure.
  [[nodiscard]] const std::optional<Result<>>& outcome() const { return outcome_; }
  [[nodiscard]] const Position& position() const { return sequencer_.position(); }
  [[nodiscard]] std::optional<Progress> progress() const { return copier_.progress(); }
  /// Whether a resync that lost history called for is unfinished.
  [[nodiscard]] bool is_healing_lost_history() const;
  [[nodiscard]] std::size_t held_bytes() const { return budget_.held(); }

 private:
  /// The simulation disables a safeguard through this, to show that it would notice the loss.
  friend struct EngineSaboteur;

  /// What serves one sink, besides the stream.
  struct Chores {
    Chores(const Wiring& wiring, Outlet& outlet, Sequencer& sequencer, const MemoryBudget& budget,
           const GiveUp& give_up)
        : sweeper(wiring, outlet, sequencer, budget),
          revisitor(wiring, outlet, sequencer, give_up),
          indexer(wiring, outlet) {}

    Sweeper sweeper;
    Revisitor revisitor;
    Indexer indexer;
    std::uint64_t shared_lineage = 0;
    bool halt_is_reported = false;
  };

  [[nodiscard]] Outlets make_outlets(std::vector<SinkStart> sinks);
  [[nodiscard]] bool has_work() const;
  void share_lineage();
  void pump_chores();
  void pump_delivery();
  void end_once_caught_up();
  void decide_outcome();

  const Wiring& wiring_;
  ClusterTime started_at_;
  std::optional<ClusterTime> until_;
  std::optional<Result<>> outcome_;
  GiveUp give_up_;
  MemoryBudget budget_;
  Addresses addresses_;
  Outlets outlets_;
  Sequencer sequencer_;
  Reader reader_;
  Copier copier_;
  RequestWatcher requests_;
  std::deque<Chores> chores_;
  std::optional<std::uint64_t> caught_up_at_step_;
  bool is_draining_ = false;
};

}  // namespace leafcutter
