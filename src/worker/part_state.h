#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "change/checkpoint.h"
#include "change/record.h"
#include "ports/topics.h"

namespace leafcutter::worker {

/// One sink's checkpoint for one part. It is the note beside the committed offset.
struct PartState {
  std::string sink;  ///< The first sink of a file may not be the one that had its group before.
  std::int64_t offset = 0;  ///< Of the first record that is not delivered.
  std::uint64_t epoch = 0;  ///< The part was claimed in this epoch or a later one.
  std::uint64_t began = 0;  ///< The epoch in which the part was last read from its start.
  /// Each tombstone that was written before then is delivered, or is made up for by a sweep.
  WallTime as_of;
  std::int64_t request = 0;  ///< The last resync that was asked for and begun.
  /// With the topic's id as `uuid`. Nothing is ever `to_copy`: the topic itself is the copy.
  CollectionState work;

  bool operator==(const PartState&) const = default;
};

using PartStates = std::map<Part, PartState>;

/// "TOPIC/NUMBER". No topic's name holds a slash.
[[nodiscard]] std::string key_of(const Part& part);
/// Ignores whatever follows the number.
[[nodiscard]] Part part_named(std::string_view key);

[[nodiscard]] Record to_record(const Part& part, const PartState& state);
[[nodiscard]] Bookmarks to_bookmarks(std::span<const Record> records);

/// Leave out what is not ours, such as an offset that a tool has set. Fail on a newer format.
[[nodiscard]] Result<PartStates> states_of(const Bookmarks& bookmarks);
[[nodiscard]] Result<PartStates> states_of(std::span<const Record> records);

/// Whether all before `ends` is delivered, and no resync is under way.
[[nodiscard]] bool are_caught_up(const PartStates& states, const Offsets& ends);

[[nodiscard]] std::vector<Part> parts_of(const Offsets& offsets);

}  // namespace leafcutter::worker
