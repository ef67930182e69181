#include <fmt/format.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "cli/repartition.h"
#include "cli/signals.h"
#include "cli/standby.h"
#include "cli/supervisor.h"

namespace leafcutter::cli {
namespace {

/// Returns with the store's lock, and with the state ready for this partition.
Result<> take_lead(const Config& config, Store& store, bool once, bool is_new) {
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_run(once), is_stop_requested};
  {
    const NothingToDrain waiting;
    LC_ASSIGN(const bool is_ours, persist(store_subject, [&] { return store.try_lock(); }));
    if (!is_ours && (once || config.state.type == StoreType::sqlite)) {
      return halt(fmt::format("another process is already running {} with the state in {}",
                              title_of(config), config.state.shown()),
                  once ? "stop it first, or let verify wait until it has caught up"
                       : "stop it first; a standby needs the state in MongoDB or Redis");
    }
    if (!is_ours) {
      LC_TRY(stand_by(config, store));
      is_new = false;
    }
  }
  // One that has waited, or was frozen, may have a command line that is out of date.
  return persist(store_subject, [&]() -> Result<> {
    LC_TRY(is_new ? repartition(config) : check_partition_count(config));
    return note_presence(config, store);
  });
}

/// A sink's fence may be the first to tell, so the error that ended the run does not.
bool has_lost_lease(Store& store) {
  const Result<bool> is_ours = store.try_lock();
  return !is_ours && is_ours.error().cause == Cause::superseded;
}

}  // namespace

Result<Exit> run(const Config& config, bool once) {
  stop_gracefully_on_signals();
  const bool is_worker = config.source.kafka.has_value();
  for (bool is_new = true;; is_new = false) {
    LC_ASSIGN(const auto store, open_store(config));
    const Result<> lead = is_worker ? Result<>() : take_lead(config, *store, once, is_new);
    if (is_stop_requested()) return Exit::done;
    LC_TRY(lead);
    const Result<> outcome = supervise(config, *store, once);
    if (!outcome && !once && !is_worker && !is_stop_requested() && has_lost_lease(*store)) {
      forget_failure();
      log::warning("{}", outcome.error().text());
      continue;
    }
    LC_TRY(outcome);
    log::info("{}", is_stop_requested() ? "stopped" : "caught up");
    if (is_stop_requested()) return Exit::done;
    return judge_rejects(config, *store);
  }
}

}  // namespace leafcutter::cli
