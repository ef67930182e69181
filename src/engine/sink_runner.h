#pragma once

#include <memory>
#include <optional>

#include "engine/activity.h"
#include "engine/bookends.h"
#include "engine/convoy.h"
#include "engine/outlet.h"
#include "engine/revisitor.h"
#include "engine/sink_starter.h"
#include "engine/sweeper.h"
#include "engine/wiring.h"

namespace leafcutter {

/// One life of a sink: its outlet, and what serves that besides the stream.
struct Life {
  Life(const Wiring& wiring, std::size_t sink, SinkStart start, Addresses& addresses,
       const GiveUp& halt_all)
      : outlet(wiring, sink, std::move(start), addresses, halt_all),
        sweeper(wiring, outlet),
        revisitor(wiring, outlet, halt_all),
        bookends(wiring, outlet) {}

  Outlet outlet;
  Sweeper sweeper;
  Revisitor revisitor;
  Bookends bookends;
  std::optional<std::uint64_t> shared_lineage;
  std::optional<std::uint64_t> caught_up_at_step;
};

/// Starts one sink, beside all else, and starts it over from its checkpoint whenever it has had to
/// let go: because it held others back, was paused, or lost a target or its history. That is the
/// same as a restart after a crash, so it needs no safeguards of its own.
class SinkRunner {
 public:
  SinkRunner(const Wiring& wiring, std::size_t sink, Convoys& convoys, Addresses& addresses,
             std::shared_ptr<const Survey> found, GiveUp halt_all);

  void pump(bool is_paused);
  /// It starts no more.
  void stop();

  /// It has started, and waits to be put in a convoy.
  [[nodiscard]] Life* newcomer() const { return phase_ == Phase::ready ? life_.get() : nullptr; }
  void join(Convoy& convoy);
  /// Null unless it is in a convoy.
  [[nodiscard]] Life* life() const { return phase_ == Phase::running ? life_.get() : nullptr; }
  /// Rises with each start.
  [[nodiscard]] std::uint64_t lives() const { return lives_; }

  void let_go();
  void lose_history(ClusterTime time);

  [[nodiscard]] bool is_at_first_attempt() const;
  /// It writes nothing, and has saved all that it will.
  [[nodiscard]] bool is_at_rest() const {
    return !life_ && !starting_.is_busy() && !closing_.is_busy();
  }
  [[nodiscard]] bool is_leaving() const { return phase_ == Phase::leaving; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }
  /// Why it needs a person. It stays so until it is paused.
  [[nodiscard]] const std::optional<Error>& halted() const { return halted_; }

  const SinkConfig& settings;

 private:
  enum class Phase : std::uint8_t { absent, ready, running, leaving };

  void start();
  void on_halt(Error error);
  void bury();
  /// On another thread, since to close a connection can block.
  void close(std::shared_ptr<void> owner);

  const Wiring& wiring_;
  std::size_t sink_;
  Convoys& convoys_;
  Addresses& addresses_;
  GiveUp halt_all_;
  Deployment deployment_;
  std::shared_ptr<const Survey> found_;  ///< For the first start alone.
  Activity starting_;
  Activity closing_;
  std::shared_ptr<SinkStarter> starter_;
  std::unique_ptr<Life> life_;
  Phase phase_ = Phase::absent;
  std::uint64_t lives_ = 0;
  std::optional<ClusterTime> history_lost_at_;
  std::optional<Error> halted_;
  Backoff backoff_;
  Instant next_start_;
  bool is_paused_ = false;
  bool is_stopped_ = false;
};

using SinkRunners = std::deque<SinkRunner>;

}  // namespace leafcutter
