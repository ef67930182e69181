#pragma once

#include <memory>
#include <optional>

#include "engine/engine.h"
#include "simulation/fake_log.h"
#include "simulation/fake_sink.h"
#include "simulation/fake_source.h"
#include "simulation/fake_topic.h"
#include "simulation/fake_warehouse.h"
#include "simulation/site.h"

namespace leafcutter::simulation {

/// One life of the real engine over fake ports, with the file as it is now.
struct Process {
  Process(Site& site, std::unique_ptr<Scheduler> jobs, Patience patience = std::nullopt)
      : link(site.world),
        config(site.scenario.config()),
        source(link, site.cluster, config, site.scenario.is_sharded),
        store(link, site.state),
        wiring{
            {config, [this](std::size_t sink) { return open_sink(sink); }, store, *jobs, patience},
            source},
        scheduler(std::move(jobs)) {
    for (Destination& destination : site.destinations) {
      if (destination.plan.is_in_file) destinations.push_back(&destination);
    }
  }

  [[nodiscard]] Result<std::unique_ptr<Sink>> open_sink(std::size_t sink) {
    Destination& destination = *destinations.at(sink);
    if (destination.plan.kind == SinkKind::topic)
      return std::make_unique<FakeTopic>(link, destination);
    if (destination.plan.kind == SinkKind::warehouse)
      return std::make_unique<FakeWarehouse>(link, destination);
    if (destination.plan.is_log()) return std::make_unique<FakeLog>(link, destination);
    return std::make_unique<FakeSink>(link, destination);
  }

  [[nodiscard]] Result<> start(bool once) {
    LC_ASSIGN(Start start, start_up(wiring, {*scheduler, wiring.patience}));
    started_at = start.found->time;
    engine.emplace(wiring, std::move(start), once);
    engine->pump();
    return {};
  }

  void step() {
    scheduler->wait(engine->wake_time());
    engine->pump();
  }

  Link link;
  const Config config;
  FakeSource source;
  FakeStore store;
  std::vector<Destination*> destinations;
  Wiring wiring;
  ClusterTime started_at;
  std::optional<Engine> engine;
  /// Last, so that it goes first: its jobs use all of the above.
  std::unique_ptr<Scheduler> scheduler;
};

}  // namespace leafcutter::simulation
