#pragma once

#include <optional>

#include "engine/convoy.h"
#include "engine/feed.h"
#include "engine/regrouper.h"
#include "engine/request_watcher.h"
#include "engine/sink_runner.h"
#include "engine/startup.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Starts the sinks and keeps them in step. Call pump(), then the scheduler's wait() until
/// wake_time(), and again, on one thread, until there is an outcome. It may be dropped at any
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

  [[nodiscard]] const std::optional<Result<>>& outcome() const { return outcome_; }
  [[nodiscard]] std::optional<Progress> progress() const;
  [[nodiscard]] bool has_halted_sink() const;
  [[nodiscard]] const SinkRunners& runners() const { return runners_; }
  [[nodiscard]] const Convoys& convoys() const { return convoys_; }

 private:
  /// The simulation disables a safeguard through this, to show that it would notice the loss.
  friend struct EngineSaboteur;

  [[nodiscard]] Convoys make_convoys();
  [[nodiscard]] std::vector<Life*> lives() const;
  [[nodiscard]] bool is_gathering();
  void place_newcomers();
  void share_lineage();
  void regroup();
  void pump_chores();
  void pump_delivery();
  void end_once_caught_up();
  void decide_outcome();

  const Wiring& wiring_;
  std::optional<ClusterTime> until_;
  std::optional<Result<>> outcome_;
  GiveUp give_up_;
  Addresses addresses_;
  Sequence sequence_;
  Convoys convoys_;
  SinkRunners runners_;
  Feed feed_;
  Regrouper regrouper_;
  RequestWatcher requests_;
  std::vector<bool> halt_is_reported_;
  std::optional<Instant> gathers_until_;
  bool has_gathered_ = false;
  bool is_draining_ = false;
};

}  // namespace leafcutter
