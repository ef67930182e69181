#include "engine/sink_runner.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {

SinkRunner::SinkRunner(const Wiring& wiring, std::size_t sink, Convoys& convoys,
                       Addresses& addresses, std::shared_ptr<const Survey> found, GiveUp halt_all)
    : settings(wiring.config.sinks[sink]),
      wiring_(wiring),
      sink_(sink),
      convoys_(convoys),
      addresses_(addresses),
      halt_all_(std::move(halt_all)),
      deployment_(found->deployment),
      found_(std::move(found)),
      starting_(wiring.scheduler, wiring.patience, subject_of(settings),
                [this](Error error) { on_halt(std::move(error)); }),
      closing_(wiring.scheduler, wiring.patience, subject_of(settings), halt_all_) {}

void SinkRunner::pump(bool is_paused) {
  if (std::exchange(is_paused_, is_paused) != is_paused) {
    log::info("sink {}: {}", settings.name, is_paused ? "paused" : "resumed");
  }
  if (is_paused) {
    halted_.reset();
    found_ = nullptr;
    if (starter_) starter_->cancel();
    if (starter_) close(std::move(starter_));
    let_go();
  }
  if (life_) {
    const Outlet& outlet = life_->outlet;
    // One that is down would only make a stop take its full time.
    if (outlet.halted() || (is_stopped_ && outlet.delivery.is_failing())) let_go();
    if (phase_ == Phase::leaving) bury();
  } else if (!is_paused && !is_stopped_ && !halted_ && wiring_.scheduler.now() >= next_start_) {
    starting_.revive();
    if (starting_.is_ready() && !closing_.is_busy()) start();
  }
}

void SinkRunner::stop() {
  is_stopped_ = true;
  if (starter_) starter_->cancel();
  if (phase_ == Phase::ready) let_go();
  if (!life_) return;
  life_->sweeper.stop();
  life_->revisitor.stop();
}

bool SinkRunner::is_at_first_attempt() const {
  return lives_ == 0 && !is_paused_ && !halted_ && !starting_.is_failing();
}

void SinkRunner::start() {
  if (!starter_) {
    starter_ = std::make_shared<SinkStarter>(wiring_, sink_, addresses_, deployment_,
                                             std::move(found_), history_lost_at_);
  }
  starting_.start([starter = starter_] { return starter->advance(); },
                  [this](std::optional<SinkStart> start) {
                    starter_ = nullptr;
                    if (!start) return;
                    life_ = std::make_unique<Life>(wiring_, sink_, *std::move(start), addresses_,
                                                   halt_all_);
                    ++lives_;
                    phase_ = is_stopped_ ? Phase::leaving : Phase::ready;
                  });
}

void SinkRunner::join(Convoy& convoy) {
  convoy.add(life_->outlet);
  phase_ = Phase::running;
}

void SinkRunner::let_go() {
  if (!life_) return;
  phase_ = Phase::leaving;
  for (Convoy& convoy : convoys_) {
    if (&convoy.sequencer == life_->outlet.sequencer) convoy.remove(life_->outlet);
  }
  life_->sweeper.stop();
  life_->revisitor.stop();
}

void SinkRunner::lose_history(ClusterTime time) {
  if (life() == nullptr || life_->outlet.can_skip(time)) return;
  const auto is_healing = [](const auto& entry) {
    return entry.second.reason == lost_history_reason;
  };
  if (history_lost_at_ &&
      std::ranges::any_of(life_->outlet.ledger.checkpoint().collections, is_healing)) {
    halted_ = Error{.message = subject_of(settings) +
                               ": the oplog has rolled past the stream again, during "
                               "the resync that was to mend that",
                    .hint = "enlarge the oplog (replSetResizeOplog), and start again",
                    .cause = Cause::history_lost};
  } else {
    log::warning("sink {}: the oplog no longer reaches back to its position; starting over",
                 settings.name);
  }
  history_lost_at_ = time;
  let_go();
}

void SinkRunner::on_halt(Error error) {
  if (starter_) close(std::move(starter_));
  if (error.cause != Cause::target_gone) {
    halted_ = std::move(error);
    return;
  }
  log::warning("{}; starting over", error.message);
  next_start_ = wiring_.scheduler.now() + backoff_.next();
}

/// Only once its last job has ended, so that no write of it is begun after the next life's.
void SinkRunner::bury() {
  Outlet& outlet = life_->outlet;
  outlet.pump(true);
  if (closing_.is_busy() || outlet.delivery.is_busy() || outlet.targets.is_busy() ||
      life_->sweeper.is_busy() || life_->revisitor.is_busy() || life_->bookends.is_busy()) {
    return;
  }
  if (outlet.halted() && !halted_) on_halt(*outlet.halted());
  next_start_ = std::max(next_start_, outlet.delivery.next_attempt());
  phase_ = Phase::absent;
  close(std::move(life_));
}

void SinkRunner::close(std::shared_ptr<void> owner) {
  closing_.start(
      [last = std::move(owner)]() mutable -> Result<> {
        last.reset();
        return {};
      },
      [] {});
}

}  // namespace leafcutter
