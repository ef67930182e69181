#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "bson/view.h"
#include "change/namespace.h"
#include "change/position.h"
#include "change/record.h"

namespace leafcutter {

/// A stretch of a collection in the order of its `_id` index. A bound that is not set is open.
struct KeyRange {
  bson::OwnedValue from;
  bool excludes_from = false;
  bson::OwnedValue before;

  void skip_through(bson::Value id) {
    from = bson::OwnedValue(id);
    excludes_from = true;
  }
  bool operator==(const KeyRange&) const = default;
};

/// What must be known of earlier rules to find a field in a document that was stored under them.
struct RulesHistory {
  std::vector<std::pair<std::string, std::string>> renames;  ///< All that were ever in force.
  std::vector<std::string> hashed;                           ///< Today.
  std::vector<std::string> newly_hashed;                     ///< Since the last finished sweep.

  bool operator==(const RulesHistory&) const = default;
};

/// How far one sink is with one collection, apart from the stream.
struct CollectionState {
  std::string uuid;   ///< Of the source collection. Empty once it is dropped.
  ClusterTime since;  ///< When the name came to mean that. May be ahead of the position.
  std::string rules;  ///< The route's fingerprint.
  /// The target may hold documents of a dropped collection, on purpose.
  bool keeps_dropped = false;

  /// Why a resync is under way. Empty for a copy into an empty target.
  std::string reason;
  std::string label;      ///< Tells this copy from every other of the collection.
  bool to_begin = false;  ///< The sink is yet to be told of the resync, before all else.
  std::vector<KeyRange> to_copy;
  std::int64_t copied = 0;              ///< Documents so far, for showing progress.
  std::optional<std::string> to_sweep;  ///< Where the sweep goes on.
  /// The sweep also redacts the documents that stay though the source lacks them.
  bool to_redact = false;
  bool to_index = false;  ///< And to tell the sink that the target is whole.
  RulesHistory history;

  [[nodiscard]] bool is_whole() const { return !to_begin && to_copy.empty() && !to_sweep; }
  bool operator==(const CollectionState&) const = default;
};

/// The watched names that each renamed collection has had, by its UUID.
using Lineage = std::map<std::string, std::vector<Namespace>>;

/// All that a sink has durably accepted or parked, and all that it still needs.
struct Checkpoint {
  std::string deployment;
  std::string scope;        ///< The patterns. While they stay, new collections come by the stream.
  std::uint64_t epoch = 0;  ///< Every target was claimed in this epoch or a later one.
  Position position;
  std::map<Namespace, CollectionState> collections;
  Lineage lineage;
  /// The sink began with a listing, and has yet to read the renames from this time up to that.
  std::optional<ClusterTime> recall_from;
  bool is_provisional = false;  ///< It says only where a first run is to begin.

  bool operator==(const Checkpoint&) const = default;
};

// A checkpoint is stored as one record for its head, and one for each entry of its maps, so that
// saving it costs only what has changed.
[[nodiscard]] Record encode_head(const Checkpoint& checkpoint);
[[nodiscard]] Record encode_collection(const Namespace& name, const CollectionState& state);
[[nodiscard]] Record encode_lineage(const std::string& uuid, std::span<const Namespace> names);
[[nodiscard]] CheckpointUpdate encode(const Checkpoint& checkpoint);

/// Nothing if there are no records. Fails on damage, and on a newer format.
[[nodiscard]] Result<std::optional<Checkpoint>> decode_checkpoint(std::span<const Record> records);

}  // namespace leafcutter
