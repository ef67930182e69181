#pragma once

#include "cli/commands.h"

namespace leafcutter::cli {

// The caller of either holds the lock of its partition, and so the number cannot change afterwards.

/// Fails unless the pipeline runs in as many partitions as `config` says.
[[nodiscard]] Result<> check_partition_count(const Config& config);

/// Makes it so, by handing the former partitions' states over to the new ones. Fails if one of the
/// former is running. May be repeated.
[[nodiscard]] Result<> repartition(const Config& config);

}  // namespace leafcutter::cli
