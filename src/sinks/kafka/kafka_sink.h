#pragma once

#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Both arguments outlive the sink.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_kafka_sink(const SinkConfig& sink,
                                                            const KafkaSinkConfig& own);

}  // namespace leafcutter
