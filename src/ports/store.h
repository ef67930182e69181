#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/view.h"
#include "change/namespace.h"
#include "change/record.h"

namespace leafcutter {

/// Why a key is remembered. The numbers are stored.
enum class Parking : std::uint8_t {
  refused = 0,   ///< A reject: the sink will not take the document.
  conflict = 1,  ///< A reject that other documents cause, so it is tried again unasked.
  repair = 2,    ///< `verify --repair` asked for it.
  doubt = 3,     ///< A write of it to a sink without a fence may still land.
};

/// A key whose copy may be wrong. Never a document, so the store holds nothing that rules protect.
/// For each sink, collection and `_id` (by bson::canonical_id) there is at most one doubt and one
/// other entry.
struct ParkedKey {
  std::string sink;
  Namespace collection;
  bson::OwnedValue id;
  Parking why = Parking::refused;
  std::string reason;
  WallTime since;
  std::optional<WallTime> due;  ///< When to refresh it, if at all.
  std::int64_t number = 0;      ///< Given by the store, for paging.
};

struct ParkedCounts {
  std::int64_t rejects = 0;  ///< Refused and conflicts.
  std::int64_t pending = 0;  ///< Repairs, and refused keys that have a `due`.
};

/// An operator's wish for a resync.
struct ResyncRequest {
  std::string sink;
  std::optional<Namespace> collection;  ///< Nothing: all.
  std::int64_t number = 0;              ///< Given by the store; never used twice.
};

/// What one pipeline name remembers between runs, and the way that commands reach a running
/// process. Any thread may call it. A change is durable when the call returns.
class Store {
 public:
  virtual ~Store() = default;

  /// Makes this the one process that runs the pipeline, until the store is destroyed or the process
  /// dies. False if there is another.
  [[nodiscard]] virtual Result<bool> try_lock() = 0;
  /// Whether another holds the lock. Never keeps a `run` from getting it.
  [[nodiscard]] virtual Result<bool> is_locked() = 0;

  /// Gives an epoch of `at_least` or more, above all that it gave before.
  [[nodiscard]] virtual Result<std::uint64_t> raise_epoch(std::uint64_t at_least) = 0;

  /// Empty for a sink that it does not know.
  [[nodiscard]] virtual Result<std::vector<Record>> load(const std::string& sink) = 0;
  [[nodiscard]] virtual Result<> save(const std::string& sink, const CheckpointUpdate& update) = 0;

  /// Adds or replaces. A conflict that replaces a conflict keeps the earlier `since` and `due`.
  [[nodiscard]] virtual Result<> park(std::span<const ParkedKey> keys) = 0;
  /// Removes the doubt where `why` is one, and otherwise the other entry. Most may not exist.
  [[nodiscard]] virtual Result<> unpark(std::span<const ParkedKey> keys) = 0;
  /// Sets `due` on those that still exist.
  [[nodiscard]] virtual Result<> reschedule(std::span<const ParkedKey> keys) = 0;
  /// Makes all of a sink's entries of that kind due.
  [[nodiscard]] virtual Result<> make_due(const std::string& sink, Parking why, WallTime due) = 0;
  /// Those due at or before `now`, the earliest first.
  [[nodiscard]] virtual Result<std::vector<ParkedKey>> due(const std::string& sink, WallTime now,
                                                           std::size_t limit) = 0;
  /// Those with a number above `after`, in rising order. Numbers start at 1.
  [[nodiscard]] virtual Result<std::vector<ParkedKey>> parked(const std::string& sink,
                                                              std::int64_t after,
                                                              std::size_t limit) = 0;
  [[nodiscard]] virtual Result<ParkedCounts> count_parked(const std::string& sink) = 0;

  [[nodiscard]] virtual Result<> request_resync(const ResyncRequest& request) = 0;
  /// In rising order of number.
  [[nodiscard]] virtual Result<std::vector<ResyncRequest>> resync_requests() = 0;
  [[nodiscard]] virtual Result<> remove_resync_request(std::int64_t number) = 0;

  [[nodiscard]] virtual Result<> set_paused(const std::string& sink, bool paused) = 0;
  [[nodiscard]] virtual Result<std::set<std::string>> paused_sinks() = 0;
};

}  // namespace leafcutter
