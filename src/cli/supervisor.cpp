#include "cli/supervisor.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "base/log.h"
#include "cli/ports.h"
#include "cli/progress_display.h"
#include "cli/repartition.h"
#include "cli/signals.h"
#include "cli/worker_ports.h"
#include "engine/engine.h"
#include "worker/worker.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;

/// For an Engine or a Worker. It ends the scheduler, whose jobs use those and the ports.
template <class Machine>
Result<> drive(Machine& machine, std::optional<ThreadScheduler>& scheduler,
               const std::function<void()>& between) {
  for (machine.pump(); !machine.outcome(); machine.pump()) {
    between();
    scheduler->wait(machine.wake_time());
    if (!is_stop_requested()) continue;
    machine.drain();
    if (machine.has_halted_sink()) note_failure();
  }
  if (!*machine.outcome() && !is_stop_requested()) exit_unless_prompt(machine.outcome()->error());
  scheduler.reset();
  return *machine.outcome();
}

Result<> run_engine(const Config& config, Store& store, const Persistence& persist, bool once) {
  LC_ASSIGN(const auto source, open_source(config, persist));
  std::optional<ThreadScheduler> scheduler(std::in_place);
  const Wiring wiring = wire(config, *source, store, *scheduler, persist.patience);
  LC_ASSIGN(Start start, start_up(wiring, persist));
  Engine engine(wiring, std::move(start), once);
  ProgressDisplay display;
  return drive(engine, scheduler, [&] { display.show(engine.progress()); });
}

Result<> run_worker(const Config& config, Store& store, const Persistence& persist, bool once) {
  LC_ASSIGN(const auto topics, open_topics(config));
  std::optional<ThreadScheduler> scheduler(std::in_place);
  const worker::Wiring wiring = wire(config, *topics, store, *scheduler, persist.patience);
  LC_ASSIGN(worker::Start start, worker::start_up(wiring, persist, once));
  worker::Worker running(wiring, std::move(start));
  return drive(running, scheduler, [] {});
}

Result<std::int64_t> count_pending(const Config& config, Store& store) {
  std::int64_t pending = 0;
  LC_ASSIGN(const auto paused, store.paused_sinks());
  for (const SinkConfig& sink : config.sinks) {
    LC_ASSIGN(const ParkedCounts counts, store.count_parked(sink.name));
    if (counts.pending > 0 && paused.contains(sink.name)) {
      return halt("sink " + sink.name + " is paused", "its keys will be sent when it is resumed");
    }
    pending += counts.pending;
  }
  return pending;
}

}  // namespace

Result<> supervise(const Config& config, Store& store, bool once) {
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_run(once), is_stop_requested};
  Result<> outcome = (config.source.kafka ? run_worker : run_engine)(config, store, persist, once);
  if (!outcome && is_stop_requested() && outcome.error().remedy == Remedy::retry) return {};
  return outcome;
}

Result<bool> is_running(const Config& config, Store& store) {
  return config.source.kafka ? has_running_worker(config) : store.is_locked();
}

Result<bool> run_once_unless_running(const Config& config) {
  // A store of its own, whose lock ends with it.
  LC_ASSIGN(const auto store, open_store(config));
  LC_ASSIGN(const bool is_ours, config.source.kafka
                                    ? is_running(config, *store).transform(std::logical_not())
                                    : store->try_lock());
  if (!is_ours) return false;
  LC_TRY(check_partition_count(config));
  LC_TRY(supervise(config, *store, true));
  return true;
}

Result<> settle_parked_keys(const Config& config, Store& store) {
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (auto moved = std::chrono::steady_clock::now();; std::this_thread::sleep_for(100ms)) {
    LC_ASSIGN(const std::int64_t pending, count_pending(config, store));
    if (pending == 0) return {};
    const auto now = std::chrono::steady_clock::now();
    if (pending < fewest) moved = now;
    fewest = std::min(fewest, pending);
    if (now - moved > 2 * patience_of_commands) {
      return halt("the running process has stopped working through the keys",
                  "see its log; they stay in the state");
    }
    LC_ASSIGN(const bool is_served, is_running(config, store));
    if (!is_served) LC_TRY(run_once_unless_running(config));
  }
}

Result<Exit> judge_rejects(const Config& config, Store& store) {
  Exit exit = Exit::done;
  for (const SinkConfig& sink : config.sinks) {
    LC_ASSIGN(const ParkedCounts counts, store.count_parked(sink.name));
    if (counts.rejects == 0) continue;
    log::warning("sink {}: {} document(s) are parked; see leafcutter rejects list", sink.name,
                 counts.rejects);
    exit = Exit::not_whole;
  }
  return exit;
}

}  // namespace leafcutter::cli
