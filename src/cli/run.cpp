#include <fmt/format.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/ports.h"
#include "cli/signals.h"
#include "cli/supervisor.h"

namespace leafcutter::cli {

Result<Exit> run(const Config& config, bool once) {
  stop_gracefully_on_signals();
  LC_ASSIGN(const auto store, open_store(config));
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_run(once), is_stop_requested};
  const Result<bool> is_ours = persist(store_subject, [&] { return store->try_lock(); });
  if (is_stop_requested()) return Exit::done;
  if (!is_ours) return Failure(is_ours.error());
  if (!*is_ours) {
    return halt(fmt::format("another process is already running {} with the state in {}",
                            config.name, config.state.shown()),
                "stop it first");
  }
  LC_TRY(supervise(config, *store, once));
  log::info("{}", is_stop_requested() ? "stopped" : "caught up");
  if (is_stop_requested()) return Exit::done;
  return judge_rejects(config, *store);
}

}  // namespace leafcutter::cli
