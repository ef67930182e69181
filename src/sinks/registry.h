#pragma once

#include <memory>

#include "base/error.h"
#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Reaches no server yet. `sink` outlives the result.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_sink(const SinkConfig& sink);

}  // namespace leafcutter
