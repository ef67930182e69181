#pragma once

#include <optional>
#include <span>

#include "change/checkpoint.h"

namespace leafcutter {

inline constexpr const char* handover_reason = "the number of partitions has changed";

/// Where a sink of each new partition begins, given where it stood in the former ones: at the
/// earliest of their positions, with all that they knew of renames, and with a resync of
/// everything.
[[nodiscard]] std::optional<Checkpoint> hand_over(std::span<const Checkpoint> former);

/// Whether it came from hand_over(), and no run has taken it on yet.
[[nodiscard]] bool is_handed_over(const Checkpoint& checkpoint);

}  // namespace leafcutter
