#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "worker/decoder.h"
#include "worker/part_state.h"
#include "worker/wiring.h"

namespace leafcutter::worker {

/// For each topic whose target may hold documents of earlier rules.
using Redactions = std::map<std::string, std::shared_ptr<const FieldRules>>;

/// Reads one sink's parts. Its calls block, and one thread at a time makes them.
class Intake {
 public:
  /// The topics of `channels` were listed at `marks_version`.
  Intake(const Wiring& wiring, const SinkConfig& sink, const Channels& channels,
         const PartStates& states, const Redactions& redactions, std::int64_t marks_version);

  /// Fails with Cause::target_gone if the parts must be planned anew.
  [[nodiscard]] Result<std::vector<Parcel>> read(const MemoryBudget& budget, Duration wait);

  /// Of the first record that it has not returned.
  [[nodiscard]] std::int64_t offset(const Part& part) const { return positions_.at(part).offset; }
  /// When it last read a record of a copy, or else when it began.
  [[nodiscard]] WallTime last_copy_at() const { return last_copy_at_; }

 private:
  struct Standing {
    std::int64_t offset = 0;
    WallTime as_of;
    WallTime marked_as_of;
    bool is_rebuilding = false;  ///< The target may well have what the records insert.
    bool is_on_first_pass = false;
  };

  [[nodiscard]] Result<> check_marks();
  [[nodiscard]] Result<> check_age(WallTime now) const;
  [[nodiscard]] Parcel pack(std::span<const Message> messages, std::span<Change> changes);
  [[nodiscard]] Parcel note_ends(const Offsets& ends, WallTime asked_at);
  [[nodiscard]] OffsetMark mark(const Part& part);

  const Wiring& wiring_;
  const Channels& channels_;
  const Redactions& redactions_;
  std::int64_t marks_version_;
  bool restricts_;
  Decoder decoder_;
  WallTime last_copy_at_;
  std::map<Part, Standing> positions_;
  std::unique_ptr<Cursor> cursor_;
  std::optional<Fetched> unchecked_;
  WallTime asked_at_;
};

}  // namespace leafcutter::worker
