#pragma once

#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Both arguments outlive the sink.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_redis_sink(const SinkConfig& sink,
                                                            const RedisSinkConfig& own);

}  // namespace leafcutter
