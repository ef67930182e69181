#include "cli/ports.h"

#include "sinks/registry.h"
#include "sources/mongo_source.h"
#include "state/registry.h"

namespace leafcutter::cli {

Result<std::unique_ptr<Source>> open_source(const Config& config, const Persistence& persist) {
  // A mongodb+srv URI is looked up here, which can fail for a while.
  return persist(source_subject, [&] { return make_mongo_source(config); });
}

Wiring wire(const Config& config, Source& source, Store& store, Scheduler& scheduler,
            Patience patience) {
  const auto open_sink = [&config](std::size_t sink) { return make_sink(config.sinks[sink]); };
  return {{config, open_sink, store, scheduler, patience}, source};
}

Result<std::unique_ptr<Store>> open_store(const Config& config) {
  return open_state(config.state, config.name);
}

}  // namespace leafcutter::cli
