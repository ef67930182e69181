#pragma once

#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Mirrors each collection into a table of plain JSON. `sink` outlives the result.
[[nodiscard]] std::unique_ptr<Sink> make_sqlite_sink(const SinkConfig& sink,
                                                     const SqliteSinkConfig& settings);

}  // namespace leafcutter
