#pragma once

#include <memory>

#include "clients/bigquery.h"
#include "ports/sink.h"

namespace leafcutter::bigquery {

/// Reads the latest state by the query that the view is made of. `service` outlives it.
[[nodiscard]] std::unique_ptr<TargetReader> make_reader(Service& service);

}  // namespace leafcutter::bigquery
