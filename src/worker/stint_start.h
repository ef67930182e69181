#pragma once

#include <memory>
#include <vector>

#include "engine/delivery.h"
#include "engine/resync.h"
#include "worker/channel.h"
#include "worker/part_state.h"
#include "worker/wiring.h"

namespace leafcutter::worker {

/// What one sink is to work on.
struct Brief {
  std::size_t sink = 0;
  std::uint64_t assignment = 0;
  std::vector<Part> parts;
  std::vector<Topic> topics;  ///< Each has some of the parts.
  std::int64_t marks_version = 0;
  std::string holder;
  bool has_lost_offsets = false;
};

struct StintStart {
  Brief brief;
  std::unique_ptr<Sink> sink;
  Channels channels;  ///< All claimed.
  PartStates states;
  Offsets ends;  ///< Of the topics at the start.
  std::uint64_t epoch = 0;
  DeliverySetup delivery;
};

/// Decides what each part needs, commits that, and claims the targets. It blocks, and after a
/// failure may be called again with another holder.
[[nodiscard]] Result<StintStart> start_stint(const Wiring& wiring, Group& group,
                                             Addresses& addresses, Brief brief);

}  // namespace leafcutter::worker
