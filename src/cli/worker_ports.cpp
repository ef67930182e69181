#include "cli/worker_ports.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "cli/ports.h"
#include "sinks/registry.h"
#include "sources/kafka_source.h"

namespace leafcutter::cli {
namespace {

Result<std::unique_ptr<Group>> open_group(const Config& config, std::size_t sink) {
  return leafcutter::open_group(config.source.kafka->access, worker::group_of(config, sink));
}

}  // namespace

Result<std::unique_ptr<Topics>> open_topics(const Config& config) {
  return leafcutter::open_topics(config.source.kafka->access, config.source.kafka->topics);
}

worker::Wiring wire(const Config& config, Topics& topics, Store& store, Scheduler& scheduler,
                    Patience patience) {
  std::random_device random;
  return {{config, [&config](std::size_t sink) { return make_sink(config.sinks[sink]); }, store,
           scheduler, patience},
          topics,
          [&config](std::size_t sink) { return open_group(config, sink); },
          fmt::format("{:08x}{:08x}", random(), random())};
}

Result<bool> has_topic_of(const Config& config, const Namespace& collection) {
  LC_ASSIGN(const auto topics, open_topics(config));
  LC_ASSIGN(const std::vector<Topic> listed, topics->list());
  return std::ranges::any_of(listed, [&](const Topic& topic) {
    return topic.mark && topic.mark->collection == collection;
  });
}

Result<bool> has_running_worker(const Config& config) {
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_commands};
  for (std::size_t sink = 0; sink < config.sinks.size(); ++sink) {
    LC_ASSIGN(const auto group, open_group(config, sink));
    LC_ASSIGN(const bool has_members,
              persist(source_subject, [&] { return group->has_members(); }));
    if (has_members) return true;
  }
  return false;
}

}  // namespace leafcutter::cli
