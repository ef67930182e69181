#include "engine/engine.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {

using namespace std::chrono_literals;

Engine::Engine(const Wiring& wiring, Start start, bool once)
    : wiring_(wiring),
      until_(once ? std::optional(start.found->time) : std::nullopt),
      give_up_([this](Error error) {
        if (outcome_) return;
        outcome_ = Failure(std::move(error));
        for (SinkRunner& runner : runners_) runner.stop();
      }),
      sequence_{FreshKeys(MemoryBudget(wiring.config.memory).reply_bytes())},
      convoys_(make_convoys()),
      feed_(
          wiring, convoys_, once,
          [this](ClusterTime time) {
            for (SinkRunner& runner : runners_) runner.lose_history(time);
          },
          give_up_),
      regrouper_(wiring, convoys_, feed_, once),
      requests_(wiring, runners_, std::move(start.paused), give_up_),
      halt_is_reported_(wiring.config.sinks.size()) {
  for (std::size_t sink = 0; sink < wiring.config.sinks.size(); ++sink) {
    runners_.emplace_back(wiring, sink, convoys_, addresses_, start.found, give_up_);
  }
}

Convoys Engine::make_convoys() {
  Convoys convoys;
  while (convoys.size() < wiring_.config.sinks.size()) {
    convoys.emplace_back(wiring_, sequence_, give_up_);
  }
  return convoys;
}

std::vector<Life*> Engine::lives() const {
  std::vector<Life*> lives;
  for (const SinkRunner& runner : runners_) {
    if (Life* life = runner.life()) lives.push_back(life);
  }
  return lives;
}

void Engine::pump() {
  if (outcome_) return;
  for (SinkRunner& runner : runners_) runner.pump(requests_.is_paused(runner.settings));
  if (!is_gathering()) place_newcomers();
  share_lineage();
  // Downstream first, since that frees the memory which the reads below need.
  pump_delivery();
  if (until_ && !is_draining_) end_once_caught_up();
  if (!is_draining_) {
    regroup();
    feed_.pump();
    requests_.pump();
    pump_chores();
  }
  pump_delivery();
  decide_outcome();
}

/// At first the sinks wait a little for each other, so that they can share one copy.
bool Engine::is_gathering() {
  if (has_gathered_) return false;
  const Instant now = wiring_.scheduler.now();
  for (const SinkRunner& runner : runners_) {
    if (runner.newcomer() != nullptr && !gathers_until_) gathers_until_ = now + (until_ ? 10s : 3s);
    if (runner.halted() && runner.halted()->cause == Cause::bad_input) {
      give_up_(*runner.halted());
      return true;
    }
  }
  has_gathered_ = (gathers_until_ && now >= *gathers_until_) ||
                  std::ranges::none_of(runners_, &SinkRunner::is_at_first_attempt);
  return !has_gathered_;
}

void Engine::place_newcomers() {
  std::vector<Convoy*> formed;
  for (SinkRunner& runner : runners_) {
    const Life* life = runner.newcomer();
    if (life == nullptr) continue;
    const auto is_near = [&](const Convoy* convoy) {
      const Duration gap =
          convoy->position().time.wall_time() - life->outlet.position().time.wall_time();
      return until_ || std::chrono::abs(gap) <= 10s;
    };
    const auto near = std::ranges::find_if(formed, is_near);
    // One that starts over would hold back whoever it were put with.
    if (near != formed.end() && runner.lives() == 1) {
      runner.join(**near);
    } else {
      formed.push_back(&*std::ranges::find(convoys_, 0, &Convoy::size));
      runner.join(*formed.back());
    }
    for (Life* other : lives()) other->shared_lineage.reset();
  }
}

/// A sink that is ahead of another has skipped, or never read, the events from which that learns
/// it.
void Engine::share_lineage() {
  const std::vector<Life*> all = lives();
  for (Life* teacher : all) {
    const Ledger& ledger = teacher->outlet.ledger;
    if (std::exchange(teacher->shared_lineage, ledger.lineage_version()) ==
        ledger.lineage_version()) {
      continue;
    }
    for (Life* learner : all) {
      if (learner == teacher || learner->outlet.halted()) continue;
      for (const auto& [uuid, names] : ledger.checkpoint().lineage) {
        learner->outlet.targets.learn(uuid, names);
      }
    }
  }
}

void Engine::regroup() {
  for (const Outlet* outlet : regrouper_.pump()) {
    log::warning("sink {}: falls behind, and will catch up by itself while the others go on",
                 outlet->settings.name);
    runners_[outlet->index].let_go();
  }
}

void Engine::pump_chores() {
  for (Life* life : lives()) {
    if (life->outlet.halted()) continue;
    life->bookends.pump();
    if (!life->outlet.has_reached_its_start()) continue;
    life->sweeper.pump();
    life->revisitor.pump();
  }
  for (Convoy& convoy : convoys_) convoy.copier.pump();
}

void Engine::pump_delivery() {
  for (Convoy& convoy : convoys_) convoy.sequencer.pump();
  for (Life* life : lives()) {
    // When the budget keeps back more input, there is no point in lingering for it.
    life->outlet.pump(is_draining_ || life->caught_up_at_step ||
                      !life->outlet.sequencer->budget().admits_copy());
  }
}

Instant Engine::wake_time() const {
  // Retries and polls wait for a multiple of this.
  constexpr Duration tick{50};
  Instant earliest = wiring_.scheduler.now() + tick;
  for (const Life* life : lives()) {
    earliest = std::min(earliest, life->outlet.delivery.wake_time().value_or(earliest));
  }
  return earliest;
}

void Engine::drain() {
  is_draining_ = true;
  feed_.stop();
  for (Convoy& convoy : convoys_) convoy.copier.stop();
  for (SinkRunner& runner : runners_) runner.stop();
}

std::optional<Progress> Engine::progress() const {
  for (const Convoy& convoy : convoys_) {
    if (auto progress = convoy.copier.progress()) return progress;
  }
  return std::nullopt;
}

bool Engine::has_halted_sink() const {
  return std::ranges::any_of(runners_,
                             [](const SinkRunner& runner) { return runner.halted().has_value(); });
}

void Engine::end_once_caught_up() {
  // The stream goes on meanwhile: a copy must not outlast the oplog, and may depend on a rename.
  bool is_done = requests_.is_up_to_date();
  for (const SinkRunner& runner : runners_) {
    Life* life = runner.life();
    if (life == nullptr) {
      is_done = is_done && (runner.halted() || runner.is_paused());
      continue;
    }
    const Outlet& outlet = life->outlet;
    if (!life->caught_up_at_step && feed_.has_read() && outlet.position().covers(*until_)) {
      life->caught_up_at_step = outlet.sequencer->last_step();
    }
    is_done = is_done && life->caught_up_at_step &&
              outlet.delivery.durable_step() >= *life->caught_up_at_step &&
              !outlet.ledger.has_work() && outlet.targets.are_claimed();
  }
  if (!is_done) return;
  const std::vector<Life*> all = lives();
  for (Life* life : all) life->revisitor.conclude();
  if (std::ranges::all_of(all, [](const Life* life) { return life->revisitor.has_concluded(); })) {
    drain();
  }
}

void Engine::decide_outcome() {
  const Error* first_halt = nullptr;
  bool has_ended = true;
  for (std::size_t sink = 0; sink < runners_.size(); ++sink) {
    const SinkRunner& runner = runners_[sink];
    const std::optional<Error>& halt = runner.halted();
    if (halt && first_halt == nullptr) first_halt = &*halt;
    if (halt && runners_.size() > 1 && has_gathered_ && !halt_is_reported_[sink]) {
      log::error("sink {} has stopped, and its checkpoint stays: {}", runner.settings.name,
                 halt->text());
    }
    halt_is_reported_[sink] = halt && has_gathered_;
    const Life* life = runner.life();
    has_ended = has_ended && !runner.is_leaving() && (halt || is_draining_) &&
                (life == nullptr || (!life->outlet.halted() && life->outlet.is_drained() &&
                                     life->outlet.sequencer->is_empty()));
  }
  if (outcome_ || !has_ended) return;
  outcome_ = first_halt == nullptr ? Result<>() : Failure(*first_halt);
}

}  // namespace leafcutter
