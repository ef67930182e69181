#include "worker/intake.h"

#include <fmt/format.h>

#include <algorithm>

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

bool restricts(std::span<const CollectionRules> entries) {
  return std::ranges::any_of(entries, &CollectionRules::restricts);
}

}  // namespace

Intake::Intake(const Wiring& wiring, const SinkConfig& sink, const Channels& channels,
               const PartStates& states, const Redactions& redactions, std::int64_t marks_version)
    : wiring_(wiring),
      channels_(channels),
      redactions_(redactions),
      marks_version_(marks_version),
      restricts_(restricts(wiring.config.collections) || restricts(sink.collections)),
      decoder_(sink, channels),
      last_copy_at_(wiring.scheduler.wall_time()) {
  for (const auto& [part, state] : states) {
    positions_[part] = {state.offset, state.as_of, state.as_of, !state.work.is_whole(),
                        state.began == state.epoch};
  }
}

/// A collection that is renamed into place brings its restrictions, and its mark says so first.
Result<> Intake::check_marks() {
  LC_ASSIGN(const std::int64_t version, wiring_.topics.marks_version());
  if (version == marks_version_) return {};
  LC_ASSIGN(const std::vector<Topic> listed, wiring_.topics.list());
  for (const auto& [name, channel] : channels_) {
    const auto now = std::ranges::find(listed, name, &Topic::name);
    if (now == listed.end() || !now->mark ||
        now->mark->former_names != channel.topic.mark->former_names) {
      return halt(fmt::format("topic {} holds another collection now", name), {},
                  Cause::target_gone);
    }
  }
  marks_version_ = version;
  return {};
}

Result<> Intake::check_age(WallTime now) const {
  // With less, a worker that keeps up would do nothing but start over.
  constexpr Duration least_life = 10s;
  for (const auto& [part, standing] : positions_) {
    if (now - standing.as_of < least_life) continue;
    const Channel& channel = channels_.at(part.topic);
    if (!channel.binding->removes || now - standing.as_of < channel.topic.tombstone_life) continue;
    if (channel.binding->role == Role::log && standing.is_on_first_pass) {
      return halt(
          fmt::format("reading topic {} from its start takes longer than it keeps tombstones",
                      part.topic),
          "raise its delete.retention.ms, or add workers");
    }
    return halt(fmt::format("it is further behind than topic {} keeps tombstones", part.topic), {},
                Cause::target_gone);
  }
  return {};
}

OffsetMark Intake::mark(const Part& part) {
  Standing& standing = positions_.at(part);
  standing.marked_as_of = standing.as_of;
  return {key_of(part), standing.offset, standing.as_of};
}

/// For consecutive records of one part.
Parcel Intake::pack(std::span<const Message> messages, std::span<Change> changes) {
  const Part& part = *messages.front().part;
  Standing& standing = positions_.at(part);
  const auto redaction = redactions_.find(part.topic);
  Parcel parcel;
  parcel.changes.reserve(changes.size());
  for (Change& change : changes) {
    if (change.is_copied) last_copy_at_ = asked_at_;
    if (change.action == Action::skip) continue;
    if (standing.is_rebuilding) change.guess = Guess::identical;
    if (redaction != redactions_.end() && change.action != Action::remove &&
        change.action != Action::settle) {
      change.redaction = redaction->second.get();
    }
    parcel.changes.push_back(std::move(change));
  }
  standing.offset = messages.back().offset + 1;
  standing.as_of = std::max(standing.as_of, std::min(messages.back().time, asked_at_));
  parcel.marks.emplace_back(mark(part));
  return parcel;
}

Parcel Intake::note_ends(const Offsets& ends, WallTime asked_at) {
  Parcel parcel;
  for (const auto& [part, offset] : ends) {
    Standing& standing = positions_.at(part);
    const bool has_moved = offset > standing.offset;
    standing.offset = std::max(standing.offset, offset);
    standing.as_of = std::max(standing.as_of, asked_at);
    standing.is_rebuilding = standing.is_on_first_pass = false;
    // An idle part is committed now and then, or a restart would take it for long unread.
    const Duration life = channels_.at(part.topic).topic.tombstone_life;
    if (has_moved || standing.as_of - standing.marked_as_of >= std::min<Duration>(life / 8, 15s)) {
      parcel.marks.emplace_back(mark(part));
    }
  }
  return parcel;
}

Result<std::vector<Parcel>> Intake::read(const MemoryBudget& budget, Duration wait) {
  if (!cursor_) {
    Offsets from;
    for (const auto& [part, standing] : positions_) from[part] = standing.offset;
    LC_ASSIGN(cursor_, wiring_.topics.open(from));
  }
  if (!unchecked_) {
    asked_at_ = wiring_.scheduler.wall_time();
    LC_ASSIGN(unchecked_, cursor_->read(budget.reply_bytes(), wait));
  }
  if (restricts_ && !unchecked_->messages.empty()) LC_TRY(check_marks());
  LC_TRY(check_age(wiring_.scheduler.wall_time()));
  const Fetched fetched = *std::exchange(unchecked_, std::nullopt);

  std::vector<Parcel> parcels;
  if (!fetched.messages.empty()) {
    std::unique_ptr<Decoded> decoded = decoder_.decode(fetched.messages);
    const std::size_t bytes = decoded->bytes();
    std::vector<Change> changes = std::move(decoded->changes);
    const auto owner = std::make_shared<const std::pair<decltype(decoded), MemoryBudget::Charge>>(
        std::move(decoded), budget.charge(bytes));
    const std::span messages(fetched.messages);
    for (std::size_t first = 0, end = 0; first < messages.size(); first = end) {
      while (end < messages.size() && messages[end].part == messages[first].part) ++end;
      parcels.push_back(pack(messages.subspan(first, end - first),
                             std::span(changes).subspan(first, end - first)));
      parcels.back().owner = owner;
    }
  }
  if (Parcel ends = note_ends(fetched.ends, asked_at_); !ends.marks.empty()) {
    ends.owner = budget.charge(kibibyte + (ends.marks.size() * sizeof(Mark)));
    parcels.push_back(std::move(ends));
  }
  return parcels;
}

}  // namespace leafcutter::worker
