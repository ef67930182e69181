#pragma once

#include <vector>

#include "config/config.h"
#include "config/node.h"

/// Readers of the file's larger parts, each with the checks that need no other part.
namespace leafcutter::config {

[[nodiscard]] Result<SourceConfig> read_source(const Node& node);

[[nodiscard]] Result<KafkaSourceConfig> read_kafka_source(const Node& node);
/// Refuses what a file with a Kafka source cannot do.
[[nodiscard]] Result<> check_worker(const Config& config);

/// A list of patterns, or a map from pattern to rules. Never empty.
[[nodiscard]] Result<std::vector<CollectionRules>> read_collections(const Node& node);

[[nodiscard]] Result<std::vector<SinkConfig>> read_sinks(const Node& node);

[[nodiscard]] Result<StateConfig> read_state(const Node& node);

}  // namespace leafcutter::config
