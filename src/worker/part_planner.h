#pragma once

#include <cstdint>
#include <optional>

#include "worker/channel.h"
#include "worker/part_state.h"

namespace leafcutter::worker {

inline constexpr const char* remade_topic_reason = "its topic was deleted and made again";

/// All that is known of one part when a worker takes it on.
struct PartPast {
  const PartState* in_group = nullptr;
  const PartState* in_sink = nullptr;
  bool has_offset = false;  ///< In the group, whoever committed it.
  bool sink_commits = false;
  TargetState target;  ///< With this part's epoch.
  std::int64_t end = 0;
  std::int64_t request = 0;
  bool has_lost_offsets = false;  ///< A cursor found an offset out of range.
};

/// Where the part goes on, and what it needs besides. It still bears the epoch of the last claim,
/// and `began` is 0 if it begins anew.
[[nodiscard]] PartState plan_part(const SinkConfig& sink, const Channel& channel, PartPast past,
                                  WallTime now);

}  // namespace leafcutter::worker
