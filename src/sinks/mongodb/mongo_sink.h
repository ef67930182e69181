#pragma once

#include <memory>

#include "base/error.h"
#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Mirrors each collection into a collection, every BSON type exact. `sink` outlives the result.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_mongo_sink(const SinkConfig& sink,
                                                            const MongoSinkConfig& settings);

}  // namespace leafcutter
