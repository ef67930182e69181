#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "cli/supervisor.h"
#include "cli/worker_ports.h"
#include "engine/survey.h"
#include "worker/requests.h"

namespace leafcutter::cli {
namespace {

/// Whether the sink has the collection, as far as the state or else the file can tell.
Result<bool> has_collection(const Config& config, Store& store, const SinkConfig& sink,
                            const Namespace& name) {
  if (config.source.kafka) return takes(config, sink, name) ? has_topic_of(config, name) : false;
  LC_ASSIGN(const auto checkpoint, load_checkpoint(store, sink));
  return takes(config, sink, name) && (!checkpoint || checkpoint->collections.contains(name));
}

/// Says whether any of the sinks has the collection.
Result<bool> request(const Config& config, Store& store, std::span<const SinkConfig* const> sinks,
                     const std::string& collection) {
  bool is_requested = false;
  for (const SinkConfig* sink : sinks) {
    ResyncRequest wish{sink->name};
    if (!collection.empty()) {
      wish.collection = Namespace::parse(collection);
      LC_ASSIGN(const bool has_it, has_collection(config, store, *sink, *wish.collection));
      if (!has_it) continue;
    }
    LC_TRY(config.source.kafka
               ? worker::Requests::add(store, *sink, wish.collection, ThreadScheduler().wall_time())
               : store.request_resync(wish));
    is_requested = true;
  }
  return is_requested;
}

Result<Exit> carry_out(const Config& config) {
  LC_ASSIGN(const bool is_done, run_once_unless_running(config));
  if (!is_done) {
    log::info("the running process will start the resync; verify waits for its end");
    return Exit::done;
  }
  LC_ASSIGN(const auto store, open_store(config));
  return judge_rejects(config, *store);
}

}  // namespace

Result<Exit> resync(const Config& config, const Selection& selection) {
  auto [sink_name, collection] = selection;
  const bool names_sink = std::ranges::contains(config.sinks, sink_name, &SinkConfig::name);
  if (!names_sink && collection.empty() && sink_name.contains('.'))
    std::swap(sink_name, collection);
  LC_ASSIGN(const auto sinks, Selection{sink_name}.sinks_of(config));

  LC_ASSIGN(const auto stores, open_chosen_stores(config));
  bool is_requested = false;
  for (const auto& store : stores) {
    LC_ASSIGN(const bool has_it, request(config, *store, sinks, collection));
    is_requested = is_requested || has_it;
  }
  if (!is_requested) {
    return bad_input(fmt::format(R"(no collection "{}" is mirrored there)", collection),
                     "name it as database.collection");
  }
  return for_each_partition(config, carry_out);
}

}  // namespace leafcutter::cli
