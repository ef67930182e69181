#pragma once

#include <memory>

#include "worker/wiring.h"

/// The real ports of a file whose source is Kafka.
namespace leafcutter::cli {

[[nodiscard]] Result<std::unique_ptr<Topics>> open_topics(const Config& config);

[[nodiscard]] worker::Wiring wire(const Config& config, Topics& topics, Store& store,
                                  Scheduler& scheduler, Patience patience);

[[nodiscard]] Result<bool> has_topic_of(const Config& config, const Namespace& collection);

/// Whether any of the file's groups has a member.
[[nodiscard]] Result<bool> has_running_worker(const Config& config);

}  // namespace leafcutter::cli
