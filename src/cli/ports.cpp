#include "cli/ports.h"

#include "sinks/registry.h"
#include "sources/mongo_source.h"
#include "state/registry.h"

namespace leafcutter::cli {

Result<Ports> Ports::open(const Config& config, const Persistence& persist) {
  Ports ports;
  // A mongodb+srv URI is looked up here, which can fail for a while.
  LC_ASSIGN(ports.source, persist(source_subject, [&] { return make_mongo_source(config); }));
  for (const SinkConfig& sink : config.sinks) {
    LC_ASSIGN(ports.sinks.emplace_back(),
              persist(subject_of(sink), [&] { return make_sink(sink); }));
  }
  return ports;
}

Wiring Ports::wire(const Config& config, Store& store, Scheduler& scheduler,
                   Patience patience) const {
  Wiring wiring{config, *source, {}, store, scheduler, patience};
  for (const auto& sink : sinks) wiring.sinks.push_back(sink.get());
  return wiring;
}

Result<std::unique_ptr<Store>> open_store(const Config& config) {
  return open_state(config.state, config.name);
}

}  // namespace leafcutter::cli
