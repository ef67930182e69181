#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "config/config.h"
#include "engine/change.h"

namespace leafcutter {

/// The net effect of a key's changes (see Write), or one change for a log. It may be that nothing
/// is to be written.
struct Entry {
  const Binding* binding = nullptr;
  bson::Value id;
  std::uint64_t hash = 0;
  std::optional<bson::Document> document;  ///< Before the rules.
  std::optional<WallTime> deleted_at;
  const FieldRules* redaction = nullptr;  ///< Beside a document: for when that is refused.
  const Occasion* refusal = nullptr;
  const Change* change = nullptr;  ///< For a log.
  std::uint64_t counter = 0;       ///< Of that change's stamp.
  Guess guess = Guess::different;
  bool is_copied = false;
  bool is_refused = false;
  bool may_be_parked = false;

  [[nodiscard]] std::size_t bytes() const;
};

/// The front of a queue. A mirror's has each key once, grouped by collection, so that any split of
/// it can be written in parallel.
struct Round {
  std::vector<std::shared_ptr<const Parcel>> parcels;  ///< Keep the entries' views alive.
  std::vector<Entry> entries;
  std::vector<Mark> marks;  ///< What it achieves.
  std::uint64_t completes_step = 0;
  std::uint64_t counter = 0;  ///< Changes taken from the queue so far, these included.
};

/// What waits for one sink, in order.
class SinkQueue {
 public:
  explicit SinkQueue(Deletes deletes) : deletes_(deletes) {}

  void push(Parcel parcel, Instant now);
  void clear();
  /// Keeps only the rest of a parcel that is partly taken.
  void drop_untouched();

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] std::size_t changes() const { return changes_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// When the oldest of the waiting changes came.
  [[nodiscard]] std::optional<Instant> oldest() const;

  /// As much as fits the limits after coalescing, and at least one change if there is one.
  [[nodiscard]] Round take(std::size_t most_keys, std::size_t most_bytes);
  /// The same for a log: nothing is coalesced, and the marks reach exactly to the last entry.
  [[nodiscard]] Round take_in_order(std::size_t most_messages, std::size_t most_bytes);

 private:
  struct Waiting {
    std::shared_ptr<const Parcel> parcel;
    Instant arrived;
    std::size_t next = 0;
  };

  /// Moves changes to the round for as long as `add` takes them.
  template <class Add>
  void fill(Round& round, Add add);

  Deletes deletes_;
  std::deque<Waiting> waiting_;
  std::size_t changes_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t taken_ = 0;
};

/// Cuts entries into consecutive batches within `limits`, enough to occupy `writers` if it is worth
/// it.
[[nodiscard]] std::vector<std::span<const Entry>> cut_into_batches(std::span<const Entry> entries,
                                                                   const BatchLimits& limits,
                                                                   std::size_t writers);

}  // namespace leafcutter
