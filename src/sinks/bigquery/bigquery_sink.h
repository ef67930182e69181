#pragma once

#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// Both settings outlive the sink.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_bigquery_sink(const SinkConfig& sink,
                                                               const BigQuerySinkConfig& own);

}  // namespace leafcutter
