#include "worker/part_planner.h"

#include "engine/resync.h"

namespace leafcutter::worker {
namespace {

constexpr const char* away_too_long = "it was away for longer than its topic keeps tombstones";

/// Null if the part must begin anew, though the group may remember it.
const PartState* trusted_state(const SinkConfig& sink, const PartPast& past) {
  const PartState* group = past.in_group;
  const PartState* own = past.in_sink;
  if (!past.sink_commits) return group;
  if (group == nullptr) return own;
  // A mirror's record goes back with its data, while a file's may predate other workers' files.
  if (sink.role == Role::mirror) {
    if (own != nullptr && own->began >= group->began) return own;
    return group->offset == 0 ? group : nullptr;
  }
  const auto progress = [](const PartState& state) { return std::pair(state.began, state.offset); };
  return own != nullptr && progress(*own) > progress(*group) ? own : group;
}

std::string reason_to_rebuild(const Channel& channel, const PartPast& past,
                              const PartState* saved) {
  const Binding& binding = *channel.binding;
  if (past.target.tenancy == Tenancy::adopted)
    return "its target holds other data, which is adopted";
  if (saved == nullptr)
    return "its target bears our mark, but there is no record of this partition";
  if (saved->work.uuid != binding.uuid) return remade_topic_reason;
  if (past.has_lost_offsets || saved->offset > past.end)
    return "its topic no longer has its offset";
  if (saved->work.rules != binding.route.fingerprint) return "its rules have changed";
  if (!past.target.outdated.empty()) return past.target.outdated;
  if (past.target.epoch < saved->epoch) return "its target has missed a run";
  if (past.request > saved->request) return "it was asked for";
  return {};
}

}  // namespace

PartState plan_part(const SinkConfig& sink, const Channel& channel, PartPast past, WallTime now) {
  const Binding& binding = *channel.binding;
  const PartState* saved = trusted_state(sink, past);
  const PartState* known = saved != nullptr ? saved : past.in_group;
  if (!sink.has_marks()) {
    past.target = {saved != nullptr ? Tenancy::ours : Tenancy::vacant, saved ? saved->epoch : 0};
  }
  PartState state{.sink = sink.name,
                  .as_of = now,
                  .request = std::max(past.request, known ? known->request : 0)};
  const auto resynced = [&](std::string_view reason) {
    const bool has_past = known != nullptr && past.target.tenancy == Tenancy::ours;
    return inherit(resync(binding, reason), has_past ? &known->work : nullptr, sink, binding);
  };

  if (past.target.tenancy == Tenancy::vacant) {
    // A log's readers may have had the part before, and must know of the gap.
    const bool has_gap = sink.role == Role::log && past.has_offset;
    state.work = has_gap ? resynced("its offset was set by hand, or its target was removed")
                         : following(binding);
  } else if (const std::string reason = reason_to_rebuild(channel, past, saved); !reason.empty()) {
    state.work = resynced(reason);
  } else if (now - saved->as_of < channel.topic.tombstone_life || !binding.removes) {
    state = *saved;
  } else {
    // Compaction has kept the last version of each document, so a mirror can only miss deletes.
    if (sink.role == Role::mirror) state = *saved;
    state.as_of = now;
    state.work = resynced(away_too_long);
  }
  state.work.to_copy.clear();
  state.work.to_index = false;
  // It serves only to redact what is kept, and a note has little room.
  if (sink.role != Role::mirror || (binding.removes && sink.deletes == Deletes::hard)) {
    state.work.history = {};
  }
  return state;
}

}  // namespace leafcutter::worker
