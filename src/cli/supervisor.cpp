#include "cli/supervisor.h"

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "cli/ports.h"
#include "cli/progress_display.h"
#include "cli/repartition.h"
#include "cli/signals.h"
#include "engine/engine.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;

Result<> run_engine(const Config& config, Store& store, bool once) {
  const Patience patience = patience_of_run(once);
  ThreadScheduler clock;
  const Persistence persist{clock, patience, is_stop_requested};
  LC_ASSIGN(const auto source, open_source(config, persist));
  std::optional<ThreadScheduler> scheduler(std::in_place);
  const Wiring wiring = wire(config, *source, store, *scheduler, patience);
  LC_ASSIGN(Start start, start_up(wiring, persist));
  Engine engine(wiring, std::move(start), once);

  ProgressDisplay display;
  for (engine.pump(); !engine.outcome(); engine.pump()) {
    display.show(engine.progress());
    scheduler->wait(engine.wake_time());
    if (!is_stop_requested()) continue;
    engine.drain();
    const auto is_halted = [](const SinkRunner& runner) { return runner.halted().has_value(); };
    if (std::ranges::any_of(engine.runners(), is_halted)) note_failure();
  }
  if (!*engine.outcome() && !is_stop_requested()) exit_unless_prompt(engine.outcome()->error());
  // The scheduler goes first, since its jobs use the engine and the ports.
  scheduler.reset();
  return *engine.outcome();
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
  Result<> outcome = run_engine(config, store, once);
  if (!outcome && is_stop_requested() && outcome.error().remedy == Remedy::retry) return {};
  return outcome;
}

Result<bool> run_once_unless_running(const Config& config) {
  // A store of its own, whose lock ends with it.
  LC_ASSIGN(const auto store, open_store(config));
  LC_ASSIGN(const bool is_ours, store->try_lock());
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
    LC_ASSIGN(const bool is_running, store.is_locked());
    if (!is_running) LC_TRY(run_once_unless_running(config));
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
