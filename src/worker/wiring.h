#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/wiring.h"
#include "ports/topics.h"

/// A worker: the sinks of a file whose source is Kafka. docs/workers.md describes it.
namespace leafcutter::worker {

struct Wiring : Outflow {
  Topics& topics;
  /// Takes a place among the file's sinks. It does not block.
  std::function<Result<std::unique_ptr<Group>>(std::size_t)> open_group;
  std::string process;  ///< Letters and digits that no other worker has.
};

/// A group for each sink, so that one which is down holds back no other.
[[nodiscard]] inline std::string group_of(const Config& config, std::size_t sink) {
  const std::string& group = config.source.kafka->group;
  return sink == 0 ? group : group + '.' + config.sinks[sink].name;
}

[[nodiscard]] inline Failure stuck_group(const SinkConfig& sink) {
  return halt("sink " + sink.name + " is behind, and its group has not moved for a minute",
              "see the logs of the other workers");
}

}  // namespace leafcutter::worker
