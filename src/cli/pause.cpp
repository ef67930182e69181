#include <thread>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "engine/request_watcher.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;

/// So that whoever goes on to work on the destination meets no write of ours.
Result<> await_rest(Store& store, const std::string& sink) {
  const auto deadline = std::chrono::steady_clock::now() + patience_of_commands;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(50ms)) {
    LC_ASSIGN(const bool is_running, store.is_locked());
    LC_ASSIGN(const auto paused, store.paused_sinks());
    if (!is_running || paused.contains(pause_receipt(sink))) return {};
  }
  return halt("the pause of sink " + sink + " is recorded, but it has not stopped writing yet",
              "see the log of the running process");
}

}  // namespace

Result<Exit> pause(const Config& config, const Selection& selection) {
  LC_ASSIGN(const auto sinks, selection.sinks_of(config));
  LC_ASSIGN(const auto stores, open_chosen_stores(config));
  for (const auto& store : stores) {
    for (const SinkConfig* sink : sinks) {
      LC_TRY(store->set_paused(pause_receipt(sink->name), false));
      LC_TRY(store->set_paused(sink->name, true));
    }
  }
  for (const SinkConfig* sink : sinks) {
    for (const auto& store : stores) LC_TRY(await_rest(*store, sink->name));
    log::info("sink {} is paused{}", sink->name,
              config.source.kafka
                  ? " in the workers that use this state; they stop within a second or two"
                  : "; resume it before the oplog rolls past its checkpoint");
  }
  return Exit::done;
}

Result<Exit> resume(const Config& config, const Selection& selection) {
  LC_ASSIGN(const auto sinks, selection.sinks_of(config));
  LC_ASSIGN(const auto stores, open_chosen_stores(config));
  for (const SinkConfig* sink : sinks) {
    for (const auto& store : stores) LC_TRY(store->set_paused(sink->name, false));
    log::info("sink {} is resumed", sink->name);
  }
  return Exit::done;
}

}  // namespace leafcutter::cli
