#include "engine/engine.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {

Engine::Engine(const Wiring& wiring, Start start, bool once)
    : wiring_(wiring),
      started_at_(start.time),
      until_(once ? std::optional(start.time) : std::nullopt),
      give_up_([this](Error error) {
        if (!outcome_) outcome_ = Failure(std::move(error));
      }),
      budget_(wiring.config.memory),
      addresses_(std::move(start.addresses)),
      outlets_(make_outlets(std::move(start.sinks))),
      sequencer_(wiring, outlets_, budget_, start.deployment.sharded, give_up_),
      reader_(wiring, sequencer_, budget_, once, give_up_),
      copier_(wiring, outlets_, sequencer_, budget_, give_up_),
      requests_(wiring, outlets_, give_up_) {
  for (Outlet& outlet : outlets_)
    chores_.emplace_back(wiring, outlet, sequencer_, budget_, give_up_);
}

Outlets Engine::make_outlets(std::vector<SinkStart> sinks) {
  Outlets outlets;
  for (SinkStart& sink : sinks) {
    outlets.emplace_back(wiring_, outlets.size(), std::move(sink),
                         budget_.round_bytes() / sinks.size(), addresses_, give_up_);
  }
  return outlets;
}

void Engine::pump() {
  if (outcome_) return;
  share_lineage();
  // Downstream first, since that frees the memory which the reads below need.
  pump_delivery();
  if (until_ && !is_draining_) end_once_caught_up();
  if (!is_draining_) {
    reader_.pump();
    requests_.pump();
    // Until then, a rename that brings restrictions with it may still be ahead in the stream.
    if (position().time >= started_at_) pump_chores();
  }
  pump_delivery();
  decide_outcome();
}

/// A sink that is ahead of the stream skips the events from which the others learn it.
void Engine::share_lineage() {
  for (const Outlet& teacher : outlets_) {
    const std::uint64_t version = teacher.ledger.lineage_version();
    if (std::exchange(chores_[teacher.index].shared_lineage, version) == version) continue;
    for (Outlet& learner : outlets_) {
      if (&learner == &teacher || learner.halted()) continue;
      for (const auto& [uuid, names] : teacher.ledger.checkpoint().lineage)
        learner.targets.learn(uuid, names);
    }
  }
}

void Engine::pump_chores() {
  copier_.pump();
  for (Chores& chores : chores_) {
    chores.sweeper.pump();
    chores.revisitor.pump();
    chores.indexer.pump();
  }
}

void Engine::pump_delivery() {
  sequencer_.pump();
  const bool flush = is_draining_ || caught_up_at_step_ || sequencer_.is_full();
  for (Outlet& outlet : outlets_) outlet.pump(sequencer_.position(), flush);
}

Instant Engine::wake_time() const {
  // Retries and polls wait for a multiple of this.
  constexpr Duration tick{50};
  Instant earliest = wiring_.scheduler.now() + tick;
  for (const Outlet& outlet : outlets_) {
    earliest = std::min(earliest, outlet.delivery.wake_time().value_or(earliest));
  }
  return earliest;
}

void Engine::drain() {
  is_draining_ = true;
  reader_.stop();
  copier_.stop();
  for (Chores& chores : chores_) {
    chores.sweeper.stop();
    chores.revisitor.stop();
  }
}

bool Engine::is_healing_lost_history() const {
  // Not a sink that is ahead of the stream: the history that is lost was another's.
  return std::ranges::any_of(outlets_, [&](const Outlet& outlet) {
    const Checkpoint& checkpoint = outlet.ledger.checkpoint();
    return checkpoint.position.time <= position().time &&
           std::ranges::any_of(checkpoint.collections, [](const auto& entry) {
             return entry.second.reason == lost_history_reason;
           });
  });
}

bool Engine::has_work() const {
  return std::ranges::any_of(outlets_, [](const Outlet& outlet) {
    return !outlet.halted() && (outlet.ledger.has_work() || !outlet.targets.are_claimed());
  });
}

void Engine::end_once_caught_up() {
  if (!reader_.has_read() || !position().covers(*until_)) return;
  if (!caught_up_at_step_) caught_up_at_step_ = sequencer_.last_step();
  const bool is_delivered = std::ranges::all_of(outlets_, [&](const Outlet& outlet) {
    return outlet.halted() || outlet.delivery.durable_step() >= *caught_up_at_step_;
  });
  // The stream goes on meanwhile: a copy must not outlast the oplog, and may depend on a rename.
  if (!is_delivered || has_work() || !requests_.is_up_to_date()) return;
  for (Chores& chores : chores_) chores.revisitor.conclude();
  if (std::ranges::all_of(chores_,
                          [](const Chores& each) { return each.revisitor.has_concluded(); })) {
    drain();
  }
}

void Engine::decide_outcome() {
  const Error* first_halt = nullptr;
  std::size_t halts = 0;
  for (const Outlet& outlet : outlets_) {
    if (!outlet.halted()) continue;
    const Error& error = *outlet.halted();
    if (error.cause == Cause::target_gone) return give_up_(error);
    if (halts++ == 0) first_halt = &error;
    if (outlets_.size() > 1 && !std::exchange(chores_[outlet.index].halt_is_reported, true)) {
      log::error("sink {} has stopped, and its checkpoint stays: {}", outlet.settings.name,
                 error.text());
    }
  }
  const bool is_drained =
      is_draining_ && sequencer_.is_empty() && std::ranges::all_of(outlets_, &Outlet::is_drained);
  if (outcome_ || (!is_drained && halts < outlets_.size())) return;
  outcome_ = first_halt == nullptr ? Result<>() : Failure(*first_halt);
}

}  // namespace leafcutter
