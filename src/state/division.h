#pragma once

#include <cstdint>
#include <string>

#include "change/share.h"
#include "ports/store.h"

/// Into how many partitions a pipeline is divided. Each has a state of its own, and the state of
/// the whole remembers their number.
namespace leafcutter {

inline constexpr std::int32_t most_partitions = 64;

/// The name that a partition's state has in the store. No pipeline can have such a name.
[[nodiscard]] std::string state_name(const std::string& pipeline, Partition partition);

/// 1 if it has never run in partitions.
[[nodiscard]] Result<std::int32_t> load_partition_count(Store& whole);
[[nodiscard]] Result<> save_partition_count(Store& whole, std::int32_t count);

}  // namespace leafcutter
