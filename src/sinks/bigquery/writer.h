#pragma once

#include <memory>

#include "sinks/bigquery/keeper.h"

namespace leafcutter::bigquery {

/// Both outlive the writer.
[[nodiscard]] std::unique_ptr<Writer> make_writer(Service& service, Keeper& keeper);

}  // namespace leafcutter::bigquery
