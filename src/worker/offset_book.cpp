#include "worker/offset_book.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace leafcutter::worker {

OffsetBook::OffsetBook(const Channels& channels, PartStates states, std::uint64_t epoch)
    : channels_(channels), states_(std::move(states)), epoch_(epoch) {
  // A sink that commits checkpoints has yet to get these.
  for (const auto& [part, state] : states_) changed_.insert(part);
}

void OffsetBook::advance(const Part& part, std::int64_t offset, WallTime as_of) {
  PartState& state = states_.at(part);
  state.offset = std::max(state.offset, offset);
  state.as_of = std::max(state.as_of, as_of);
  changed_.insert(part);
  ++version_;
}

template <class Edit>
void OffsetBook::progress(const Namespace& collection, Edit edit) {
  for (const auto& [topic, channel] : channels_) {
    if (channel.collection() != collection) continue;
    bool is_whole = true;
    for (const Part& part : channel.parts()) {
      CollectionState& work = states_.at(part).work;
      edit(work);
      is_whole = is_whole && work.is_whole();
      changed_.insert(part);
    }
    ++version_;
    if (!is_whole || !channel.binding->is_swept) continue;
    news_.push_back(fmt::format("resynced {} in partitions {}", collection.text(),
                                fmt::join(channel.binding->route.share.parts, ", ")));
  }
}

void OffsetBook::apply(const Mark& mark) {
  if (const auto* reached = std::get_if<OffsetMark>(&mark)) {
    advance(part_named(reached->part), reached->offset, reached->as_of);
  } else if (const auto* position = std::get_if<Position>(&mark)) {
    advance(part_named(position->token), static_cast<std::int64_t>(position->time.ticks), {});
  } else if (const auto* begin = std::get_if<BeginMark>(&mark)) {
    progress(begin->name, [](CollectionState& work) { work.to_begin = false; });
  } else if (const auto* sweep = std::get_if<SweepMark>(&mark)) {
    progress(sweep->name, [](CollectionState& work) {
      work.to_sweep.reset();
      work.to_redact = false;
      work.history.newly_hashed.clear();
    });
  }
}

BookChanges OffsetBook::take_changes() {
  BookChanges changes{.version = version_, .news = std::exchange(news_, {})};
  for (const Part& part : std::exchange(changed_, {})) {
    changes.update.records.push_back(to_record(part, states_.at(part)));
  }
  return changes;
}

}  // namespace leafcutter::worker
