#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bson/view.h"
#include "change/checkpoint.h"
#include "ports/sink.h"
#include "ports/source.h"
#include "rules/route.h"

namespace leafcutter {

/// One incarnation of a source collection on its way to one sink.
struct Binding : std::enable_shared_from_this<Binding> {
  Route route;
  std::string uuid;   ///< Empty: the collection is dropped.
  ClusterTime since;  ///< See CollectionState.
  std::size_t sink = 0;
  bool removes = true;  ///< Whether a document that is gone is deleted, hard or soft.
  bool copies = true;   ///< Whether the sink takes the documents that exist already.
  Role role = Role::mirror;
  bool is_swept = true;
};

using BindingRef = std::shared_ptr<const Binding>;

enum class Action : std::uint8_t {
  put,
  remove,
  look_up,  ///< Put what the source has. If it has nothing, a delete follows in the stream.
  refresh,  ///< Put what the source has, or remove.
  judge,    ///< For a log: put what the stages make of the event's own document.
  notify,   ///< For a log: tell of a drop, a rename or a resync.
  settle,   ///< Nothing to write, but the key need not stay parked.
  refuse,   ///< The rules' stages fail on this document, unless its occasion has another reason.
  skip,
};

/// What a log is told of a copy. See CollectionState.
struct Occasion {
  std::string label;
  std::string reason;
};

/// Views into buffers that the step or parcel around it keeps alive.
struct Change {
  BindingRef binding;
  bson::Value id;
  std::uint64_t hash = 0;                  ///< Of the collection's name and the id.
  std::optional<bson::Document> document;  ///< Only a log is ever to put none.
  WallTime time;
  const Event* event = nullptr;           ///< If it comes from the stream.
  const Occasion* occasion = nullptr;     ///< If it comes from a copy or announces one.
  const FieldRules* redaction = nullptr;  ///< For the stored version, if that stays.
  Action action = Action::put;
  Guess guess = Guess::different;
  bool is_copied = false;  ///< From a chunk of a copy.
  bool is_looked_up = false;

  /// A log gets such a delete as it is, and then the document if it is still there.
  [[nodiscard]] bool is_possible_move() const {
    return is_looked_up && event != nullptr && event->operation == Operation::remove;
  }
  [[nodiscard]] bool needs_lookup() const {
    return action == Action::look_up || action == Action::refresh || action == Action::judge;
  }
};

[[nodiscard]] bool takes_operation(const Operations& taken, Operation operation);

[[nodiscard]] std::uint64_t key_hash(const Namespace& name, bson::Value id);

/// "Look this key up and send what you find, or a delete, in order with the stream."
[[nodiscard]] Change make_refresh(BindingRef binding, bson::Value id, WallTime now);

// A mark is progress that counts once everything before it in a sink's queue is durable. Its
// generation tells it from the progress of a copy or a sweep that has been started over since.
struct CopyMark {
  Namespace name;
  std::uint64_t generation = 0;
  std::vector<KeyRange> remaining;
  std::int64_t copied = 0;
};

struct SweepMark {
  Namespace name;
  std::uint64_t generation = 0;
  std::optional<std::string> next;
};

struct BeginMark {
  Namespace name;
  std::uint64_t generation = 0;
};

/// How far a worker is in one partition of a topic. See PartState.
struct OffsetMark {
  std::string part;
  std::int64_t offset = 0;
  WallTime as_of;
};

using Mark = std::variant<Position, CopyMark, SweepMark, BeginMark, OffsetMark>;

/// How far a copy was before a chunk, so that a log can mark its progress within the chunk.
struct ChunkStart {
  CopyMark mark;
  std::size_t range = 0;  ///< Among the mark's remaining ones.
};

/// One unit of the sequence: a batch of the stream, a chunk of a copy, or keys to refresh.
struct Step {
  std::vector<std::shared_ptr<const void>> owners;
  std::size_t bytes = 0;  ///< Of the owners.
  std::vector<Change> changes;
  std::vector<std::pair<std::size_t, Mark>> marks;  ///< Each with its sink.
  std::vector<std::pair<std::size_t, ChunkStart>> chunk_starts;
};

/// One sink's share of a step, or of a part of one, with every lookup done.
struct Parcel {
  std::shared_ptr<const void> owner;
  std::vector<Change> changes;
  std::vector<Mark> marks;
  std::optional<ChunkStart> chunk_start;
  std::uint64_t completes_step = 0;  ///< The step's number, if this is the last of it.
};

}  // namespace leafcutter
