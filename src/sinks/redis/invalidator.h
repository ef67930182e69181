#pragma once

#include <memory>

#include "config/redis_url.h"
#include "ports/sink.h"

namespace leafcutter::redis {

/// `mode: invalidate`. It needs no fence: a removal that comes late costs one miss.
[[nodiscard]] std::unique_ptr<Sink> make_invalidator(RedisUrl url);

}  // namespace leafcutter::redis
