#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/ports.h"
#include "cli/supervisor.h"
#include "engine/survey.h"

namespace leafcutter::cli {
namespace {

/// Whether the sink has the collection, as far as the state or else the file can tell.
Result<bool> has_collection(const Config& config, Store& store, const SinkConfig& sink,
                            const Namespace& name) {
  LC_ASSIGN(const auto checkpoint, load_checkpoint(store, sink));
  return takes(config, sink, name) && (!checkpoint || checkpoint->collections.contains(name));
}

}  // namespace

Result<Exit> resync(const Config& config, const Selection& selection) {
  auto [sink_name, collection] = selection;
  const bool names_sink = std::ranges::contains(config.sinks, sink_name, &SinkConfig::name);
  if (!names_sink && collection.empty() && sink_name.contains('.'))
    std::swap(sink_name, collection);
  LC_ASSIGN(const auto sinks, Selection{sink_name}.sinks_of(config));

  LC_ASSIGN(const auto store, open_store(config));
  bool is_requested = false;
  for (const SinkConfig* sink : sinks) {
    ResyncRequest request{sink->name};
    if (!collection.empty()) {
      request.collection = Namespace::parse(collection);
      LC_ASSIGN(const bool has_it, has_collection(config, *store, *sink, *request.collection));
      if (!has_it) continue;
    }
    LC_TRY(store->request_resync(request));
    is_requested = true;
  }
  if (!is_requested) {
    return bad_input(fmt::format(R"(no collection "{}" is mirrored there)", collection),
                     "name it as database.collection");
  }

  LC_ASSIGN(const bool is_done, run_once_unless_running(config));
  if (is_done) return judge_rejects(config, *store);
  log::info("the running process will start the resync; verify waits for its end");
  return Exit::done;
}

}  // namespace leafcutter::cli
