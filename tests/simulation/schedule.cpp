#include "simulation/schedule.h"

#include <algorithm>

#include "simulation/fake_scheduler.h"
#include "simulation/judge.h"

namespace leafcutter {

struct EngineSaboteur {
  static void ignore_touched_keys(Engine& engine) {
    for (Convoy& convoy : engine.convoys_) convoy.sequencer.touched().set_recording(false);
  }
};

}  // namespace leafcutter

namespace leafcutter::simulation {

using namespace std::chrono_literals;

Schedule::Schedule(Site& site)
    : site_(site), world_(site.world), dice_(site.world.dice), mishaps_(site) {
  world_.meanwhile = [this] { meanwhile(); };
}

template <class Visit>
void Schedule::for_each_working_sink(Visit visit) {
  for (Destination& destination : site_.destinations) {
    if (destination.plan.is_in_file && !destination.is_broken && !is_away(destination))
      visit(destination);
  }
}

template <class IsDone>
void Schedule::run_until(std::string_view goal, IsDone is_done) {
  const Instant deadline =
      world_.now + 30s + 200ms * std::ssize(site_.cluster.oplog()) * std::ssize(site_.destinations);
  for (std::size_t steps = 0; is_running() && !(steps % 8 == 0 && is_done()); ++steps) {
    if (world_.now > deadline) world_.fail("it does not {}", goal);
    step();
  }
}

void Schedule::storm(std::size_t steps) {
  world_.odds = site_.scenario.odds;
  is_writing_ = true;
  for (; steps > 0 && !world_.violation; --steps) {
    if (!is_running()) {
      bury();
      for (std::size_t left = dice_.pick({0, 3, 15}); left > 0; --left) site_.traffic.act();
      mishaps_.strike_stopped();
      launch(dice_.one_in(5));
      steps -= std::min<std::size_t>(steps - 1, 10);
      continue;
    }
    meanwhile();
    step();
    mishaps_.strike_running();
    if (dice_.one_in(30)) judge_checkpoints();
    if (dice_.one_in(600)) process_->link.kill();
    if (dice_.one_in(500)) {
      is_draining_ = true;
      process_->engine->drain();
    }
    if (dice_.one_in(600) && !is_once_ && !is_draining_) lull();
  }
}

void Schedule::conclude() {
  world_.odds = {};
  is_writing_ = false;
  site_.state.paused.clear();
  if (!is_once_ && !is_draining_) lull();
  for (Destination& destination : site_.destinations) destination.down_until = {};
  if (process_) process_->link.kill();
  bury();
  site_.deliver_all_delayed();
  settle();
  for_each_working_sink([&](const Destination& destination) {
    judge_copy(site_, destination);
    if (!site_.scenario.is_plain() || world_.violation) return;
    judge_last_versions(site_, destination, *first_started_at_);
    // A refused event stays on record until it is retried.
    if (destination.plan.is_log()) return judge_events(site_, destination, *first_started_at_);
    if (destination.plan.deletes == Deletes::hard) judge_rejects(site_, destination);
  });

  bool has_rejects = false;
  for (auto& [place, key] : site_.state.parked) {
    if (key.why == Parking::doubt) continue;
    key.due = world_.wall_time();
    has_rejects = true;
  }
  if (!has_rejects) return;
  settle();
  for_each_working_sink([&](const Destination& destination) {
    judge_copy(site_, destination);
    judge_rejects(site_, destination);
  });
}

void Schedule::follow() {
  launch(false);
  lull();
}

void Schedule::write_and_catch_up(std::size_t steps) {
  world_.odds = site_.scenario.odds;
  is_writing_ = true;
  for (; steps > 0; --steps) {
    site_.traffic.act();
    step();
  }
  is_writing_ = false;
  lull();
}

void Schedule::await_one_convoy() {
  run_until("bring its sinks together", [&] {
    return std::ranges::contains(process_->engine->convoys(), process_->config.sinks.size(),
                                 &Convoy::size);
  });
}

bool Schedule::is_running() const {
  return !world_.violation && process_ && process_->engine && !process_->link.is_dead() &&
         !process_->engine->outcome();
}

/// For good, as far as anyone can wait.
bool Schedule::is_away(const Destination& destination) const {
  return destination.down_until > world_.now + 10s ||
         site_.state.paused.contains(destination.plan.name);
}

const SinkRunner& Schedule::runner_of(const Destination& destination) const {
  return *std::ranges::find(process_->engine->runners(), destination.plan.name,
                            [](const SinkRunner& each) { return each.settings.name; });
}

void Schedule::meanwhile() {
  if (is_writing_ && dice_.one_in(site_.scenario.write_odds)) site_.traffic.act();
  for (Destination& each : site_.destinations) {
    if (!each.delayed.empty() && dice_.one_in(site_.scenario.late_arrival_odds)) {
      each.deliver_delayed(dice_.below(each.delayed.size()));
    }
  }
  // The engine and its other jobs do not wait for the one that is in a call.
  while (depth_ < 3 && is_running() && dice_.one_in(depth_ == 0 ? 2 : 6)) step();
}

void Schedule::launch(bool once) {
  log::debug("process: starts{}", once ? " once" : "");
  is_once_ = once;
  is_draining_ = false;
  site_.state.is_locked = true;
  process_.emplace(site_, std::make_unique<FakeScheduler>(world_),
                   once && is_writing_ ? Patience(3s) : std::nullopt);
  if (const Result<> started = process_->start(once); !started) {
    if (!process_->link.is_dead()) judge_outcome(started.error());
    return;
  }
  const auto has_started = [](const SinkRunner& runner) { return runner.lives() > 0; };
  run_until("start", [&] {
    bool have_started = true;
    for_each_working_sink([&](const Destination& destination) {
      have_started =
          have_started && (has_started(runner_of(destination)) || runner_of(destination).halted());
    });
    return have_started;
  });
  if (!std::ranges::all_of(process_->engine->runners(), has_started)) return;
  mishaps_.note_start_up();
  if (!first_started_at_) first_started_at_ = site_.cluster.now();
  if (!site_.scenario.forgets) site_.traffic.allow_renames_of_restricted();
}

void Schedule::step() {
  if (!is_running()) return;
  Engine& engine = *process_->engine;
  ++depth_;
  if (world_.flaw == Flaw::touched_keys_ignored) EngineSaboteur::ignore_touched_keys(engine);
  process_->step();
  --depth_;
  for (const SinkRunner& runner : engine.runners()) {
    if (runner.halted() && !process_->link.is_dead()) judge_outcome(*runner.halted());
  }
  // The size of a reply is known only once it has come.
  std::size_t held = 0;
  for (const Convoy& convoy : engine.convoys()) held += convoy.budget.held();
  if (held >
      site_.scenario.memory + (1 + engine.convoys().size()) * reply_bytes(process_->config)) {
    world_.fail("it holds {} bytes, with a budget of {}", held, site_.scenario.memory);
  }
}

void Schedule::bury() {
  if (!process_) return;
  if (process_->engine && process_->engine->outcome() && !process_->link.is_dead()) {
    const Engine& engine = *process_->engine;
    const Result<>& outcome = *engine.outcome();
    log::debug("process: ends: {}", outcome ? "done" : outcome.error().text());
    if (!outcome) {
      judge_outcome(outcome.error());
    } else if (is_once_ && !is_draining_) {
      for_each_working_sink([&](const Destination& destination) {
        if (runner_of(destination).is_paused() ||
            site_.checkpoint_of(destination)->position.covers(process_->started_at))
          return;
        world_.fail("once ended before {} had caught up", destination.plan.name);
      });
    }
  }
  process_.reset();
  site_.state.is_locked = false;
  judge_checkpoints();
  recover_destinations();
}

void Schedule::recover_destinations() {
  for (Destination& destination : site_.destinations) {
    destination.is_broken = false;
    if (destination.plan.kind != SinkKind::unfenced) continue;
    // Without a fence nothing guards against a request that its process took to the grave.
    const auto is_doubted = [&](const Request::Item& item) {
      return site_.state.find({destination.plan.name, item.name, item.key, true}) != nullptr;
    };
    for (std::size_t at = destination.delayed.size(); at-- > 0;) {
      if (!std::ranges::all_of(destination.delayed[at].items, is_doubted)) {
        destination.deliver_delayed(at);
      }
    }
  }
}

void Schedule::judge_outcome(const Error& error) {
  const bool has_cause = error.remedy == Remedy::retry ||
                         (error.cause == Cause::history_lost && mishaps_.rollovers() >= 2) ||
                         (error.message.ends_with("the disk is broken") &&
                          std::ranges::any_of(site_.destinations, &Destination::is_broken));
  if (!has_cause) world_.fail("it stopped: {}", error.text());
}

void Schedule::judge_checkpoints() {
  if (mishaps_.needs_start_up()) return;
  for (const Destination& destination : site_.destinations) {
    if (destination.plan.is_in_file) judge_checkpoint(site_, destination);
  }
}

/// A restart could mend what a running process has missed, so that one must catch up by itself.
void Schedule::lull() {
  log::debug("lull");
  const Odds odds = std::exchange(world_.odds, {});
  const bool was_writing = std::exchange(is_writing_, false);
  site_.cluster.commit();
  run_until("catch up", [&] {
    bool has_caught_up = true;
    for_each_working_sink([&](const Destination& destination) {
      const SinkRunner& runner = runner_of(destination);
      if (runner.halted()) return;
      has_caught_up = has_caught_up && runner.life() != nullptr;
      const Checkpoint saved = site_.checkpoint_of(destination).value_or(Checkpoint());
      has_caught_up = has_caught_up && saved.position.time == site_.cluster.now() &&
                      std::ranges::all_of(saved.collections,
                                          [](const auto& each) { return each.second.is_whole(); });
    });
    return has_caught_up;
  });
  judge_checkpoints();
  world_.odds = odds;
  is_writing_ = was_writing;
}

void Schedule::settle() {
  // A refresh that is the first to meet a resharded collection is put off until it is due again.
  const bool may_be_resharded = site_.scenario.is_sharded && site_.scenario.reshapes;
  for (int runs = may_be_resharded ? 2 : 1; runs > 0; --runs) {
    // By then every doubt has fallen due.
    world_.now += 61s;
    run_once();
  }
}

void Schedule::run_once() {
  if (world_.violation) return;
  launch(true);
  run_until("end", [] { return false; });
  const bool is_done = process_->engine && process_->engine->outcome().value_or(halt(""));
  bury();
  if (!is_done) world_.fail("once does not succeed");
}

}  // namespace leafcutter::simulation
