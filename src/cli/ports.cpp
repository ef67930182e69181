#include "cli/ports.h"

#include "sinks/partition_sink.h"
#include "sinks/registry.h"
#include "sources/mongo_source.h"
#include "state/division.h"
#include "state/registry.h"

namespace leafcutter::cli {

Result<std::unique_ptr<Source>> open_source(const Config& config, const Persistence& persist) {
  // A mongodb+srv URI is looked up here, which can fail for a while.
  return persist(source_subject, [&] { return make_mongo_source(config); });
}

Wiring wire(const Config& config, Source& source, Store& store, Scheduler& scheduler,
            Patience patience) {
  const auto open_sink = [&config](std::size_t sink) -> Result<std::unique_ptr<Sink>> {
    LC_ASSIGN(auto whole, make_sink(config.sinks[sink]));
    return keep_to_partition(std::move(whole), config.partition);
  };
  return {{config, open_sink, store, scheduler, patience}, source};
}

Result<std::unique_ptr<Store>> open_store(const Config& config) {
  return open_store(config, config.partition);
}

Result<std::unique_ptr<Store>> open_store(const Config& config, Partition partition) {
  return open_state(config.state, state_name(config.name, partition));
}

}  // namespace leafcutter::cli
