#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "worker/intake.h"

namespace leafcutter::worker {

/// "Send what the topic has for these keys, or a delete", for sweeps and for parked keys. It looks
/// them up in an index of the topic, which it builds a slice at a time.
///
/// Its calls block. They must never overlap Intake::read, and what they return must be delivered
/// before the next read: then no record that the intake has returned is newer than the index.
class Refresher {
 public:
  Refresher(const Wiring& wiring, const SinkConfig& settings, Sink& sink, const Channels& channels,
            const Intake& intake)
      : wiring_(wiring), settings_(settings), sink_(sink), channels_(channels), intake_(intake) {}

  /// The next page of the channel's sweep; the last has a SweepMark. It is empty while the index
  /// is being built.
  [[nodiscard]] Result<Parcel> sweep(const Channel& channel,
                                     const std::shared_ptr<const FieldRules>& redaction,
                                     const MemoryBudget& budget);

  struct Revisited {
    std::vector<Parcel> parcels;
    std::vector<std::uint64_t> hashes;  ///< Of the keys that were this worker's.
  };

  /// Refreshes the first of the channel's `keys` that are this worker's, and puts them off in the
  /// store. Nothing while the index is being built.
  [[nodiscard]] Result<std::optional<Revisited>> revisit(const Channel& channel,
                                                         std::span<const ParkedKey> keys,
                                                         const MemoryBudget& budget);

 private:
  /// Null while it is not up to date.
  [[nodiscard]] Result<TopicIndex*> index_of(const Channel& channel);
  [[nodiscard]] Result<Parcel> refresh(const Channel& channel, TopicIndex& index,
                                       const ParkedKey& key, const std::optional<Place>& place,
                                       const MemoryBudget& budget);

  const Wiring& wiring_;
  const SinkConfig& settings_;
  Sink& sink_;
  const Channels& channels_;
  const Intake& intake_;
  std::map<std::string, std::unique_ptr<TopicIndex>> indexes_;
  std::string sweep_from_;
  std::optional<KeyPage> page_;
};

}  // namespace leafcutter::worker
