#pragma once

#include <set>

#include "engine/book.h"
#include "worker/channel.h"
#include "worker/part_state.h"

namespace leafcutter::worker {

/// The checkpoints of the parts that one sink has been given, as they move.
class OffsetBook final : public Book {
 public:
  OffsetBook(const Channels& channels, PartStates states, std::uint64_t epoch);

  [[nodiscard]] const PartStates& states() const { return states_; }
  [[nodiscard]] std::uint64_t version() const { return version_; }

  [[nodiscard]] std::uint64_t epoch() const override { return epoch_; }
  /// A Position is that of an event of the Decoder.
  void apply(const Mark& mark) override;
  [[nodiscard]] bool has_changes() const override { return !changed_.empty(); }
  [[nodiscard]] BookChanges take_changes() override;

 private:
  void advance(const Part& part, std::int64_t offset, WallTime as_of);
  template <class Edit>
  void progress(const Namespace& collection, Edit edit);

  const Channels& channels_;
  PartStates states_;
  std::uint64_t epoch_;
  std::set<Part> changed_;
  std::vector<std::string> news_;
  std::uint64_t version_ = 1;
};

}  // namespace leafcutter::worker
