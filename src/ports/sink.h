#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/view.h"
#include "change/position.h"
#include "change/record.h"
#include "rules/route.h"

namespace leafcutter {

/// A guess at what the target holds for a key. It may be wrong: it only picks the cheapest write.
enum class Guess : std::uint8_t { absent, different, identical };

/// What one key is to become.
///
/// | document | deleted_at | hard deletes | soft deletes                                  |
/// |----------|------------|--------------|-----------------------------------------------|
/// | yes      | no         | put          | put, live again                               |
/// | no       | yes        | remove       | mark what is there, unless it is marked already |
/// | yes      | yes        | never sent   | put, marked                                   |
///
/// For a log, `document` is always set, and is the whole message; `id` is missing if that is about
/// a collection. An invalidator gets only removals.
struct Write {
  const Route* route = nullptr;
  bson::Value id;
  std::optional<bson::Document> document;  ///< After the rules.
  std::optional<WallTime> deleted_at;
  Guess guess = Guess::different;
  /// Only without a document: apply these rules to the stored version, if there is one, and keep
  /// its mark. Then go on as `deleted_at` says; without that, this is all.
  const FieldRules* redaction = nullptr;
  bool is_copied = false;  ///< From a copy alone, so it is no news to a target that was in step.
};

enum class Listing : std::uint8_t { live, with_marked };

struct Batch {
  /// All to claimed targets; may be none. A log's are in order, and the others have each key once.
  std::span<const Write> writes;
  /// Never below that of the writer's earlier batches, and above that of each earlier version of
  /// these keys. A batch that is sent again, whole or in halves, keeps its stamp.
  Stamp stamp;
  /// Only for a sink that commits checkpoints: to be committed with the writes, unless one of them
  /// is rejected.
  const CheckpointUpdate* checkpoint = nullptr;
};

struct Reject {
  std::size_t index = 0;  ///< Into the batch's writes.
  Error error;
};

/// Writes to one destination. Used by one thread at a time.
class Writer {
 public:
  virtual ~Writer() = default;

  /// On success every write is durable, except the rejects returned. After an error the engine
  /// sends the batch again, so repeats must be harmless. An error with Remedy::reject says that
  /// some write does not fit, or that there are too many: the engine halves the batch to find out.
  /// In a log, a batch with a checkpoint and rejects may become durable only with the next.
  [[nodiscard]] virtual Result<std::vector<Reject>> write(const Batch& batch) = 0;
};

struct KeyPage {
  std::vector<bson::OwnedValue> ids;
  /// Where the next page starts, in a form of the sink's own that is stored. Nothing at the end.
  std::optional<std::string> next;
};

struct StoredDocuments {
  std::shared_ptr<const void> owner;  ///< Keeps the views alive.
  /// For the first so many of the ids that were asked for, and at least one. Nothing where the
  /// document is missing or marked as deleted.
  std::vector<std::optional<std::string_view>> documents;
};

/// Reads a sink back, for the sweep and for `verify`. Any thread may call it, also on a sink that
/// is only connected. A target that does not exist is empty.
class TargetReader {
 public:
  virtual ~TargetReader() = default;

  /// Up to `limit` keys, with or without those marked as deleted; fewer if they are long. `from` is
  /// empty at first. A key that exists throughout is in some page.
  [[nodiscard]] virtual Result<KeyPage> keys(const Route& route, const std::string& from,
                                             std::size_t limit, Listing listing) = 0;
  /// The stored form of documents. Answers for fewer ids rather than hold much over 16 MiB.
  [[nodiscard]] virtual Result<StoredDocuments> fetch(const Route& route,
                                                      std::span<const bson::Value> ids) = 0;
  /// Appends the form in which the sink stores a document that has passed the rules.
  virtual void render(bson::Document document, std::string& out) const = 0;
  /// A cache may let documents go, so one that is missing is no difference.
  [[nodiscard]] virtual bool may_lack_documents() const { return false; }
  /// The dotted paths at which two stored forms differ. `stored` may have been tampered with.
  [[nodiscard]] virtual std::vector<std::string> differing_paths(std::string_view expected,
                                                                 std::string_view stored) const = 0;
};

/// Whose targets these are. With the source collection, it makes a target's mark.
struct Owner {
  std::string pipeline;
  std::string deployment;            ///< Identifies the source's replica set or cluster.
  std::vector<NamePattern> watched;  ///< A target that is among these there is the source itself.
  /// Where processes share the targets, tells this one from all that run beside it: a partition's
  /// label, or one start of one worker. Letters and digits.
  std::string holder;
  /// Names the checkpoint among the sink's: a partition's label, or "workers" for the one that all
  /// workers share. They write disjoint records, only after claim(), and never replace all.
  std::string book;
};

struct SinkFacts {
  /// How many to run in parallel: on disjoint keys, or for a log whose readers order it by stamp.
  std::size_t writers = 1;
  bool fenced = true;  ///< A late write cannot overwrite a newer one.
  /// Set by a sink that commits checkpoints with its data, and so has one writer: what it holds.
  std::optional<std::vector<Record>> checkpoint;
  std::uint64_t epoch = 0;  ///< The highest that it has seen, as far as it knows yet.
  bool rebuilds = false;    ///< Whether begin_resync and end_resync are to be called.
};

/// A share that has claimed no part yet is told what the first share of its scheme found.
enum class Tenancy : std::uint8_t {
  vacant,   ///< It does not exist, or holds nothing and bears nobody's mark.
  ours,     ///< It bears our mark.
  adopted,  ///< It holds other data, and the sink has `adopt: true`.
};

struct TargetState {
  Tenancy tenancy = Tenancy::vacant;
  std::uint64_t epoch = 0;  ///< Of its last claim. An old one shows that it missed a run.
  /// Why a target of ours needs a resync, if the sink knows a reason, such as "its mappings have
  /// changed". Asked only at start. It may stay until begin_resync has dealt with it.
  std::string outdated;
  /// `epoch` for each part of the route's share; 0 if it was not claimed since another scheme was.
  /// `epoch` itself is the lowest. May be left empty for a share of one part.
  std::vector<std::uint64_t> part_epochs;
  std::uint64_t highest_epoch = 0;  ///< Of the claims that overlap the share, if above those.
};

/// What a mark remembers of a route, so that its restrictions outlive the state.
struct MarkedSource {
  Namespace name;
  std::vector<Namespace> former_names;  ///< A sink that commits checkpoints has them there.
  std::string uuid;                     ///< Of the collection that had those names.
};

/// One destination. Any thread may call it. The order is connect, inspect, begin_epoch, claim,
/// write; more targets may be inspected and claimed while others are written. When a sink starts
/// over, this object and its writers are destroyed before the next is made.
///
/// Processes whose routes have disjoint shares write one target side by side, in epochs that have
/// nothing to do with each other. There the fence is raised by claim(): it shuts out each holder
/// whose share overlaps, and fails if one has this epoch or a later one. Whatever a fence refuses
/// fails with Cause::superseded.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Changes nothing in the destination. May be called again after an error.
  [[nodiscard]] virtual Result<SinkFacts> connect(const Owner& owner) = 0;
  /// Equal for two routes, of this sink or another, exactly if they would write to one place.
  [[nodiscard]] virtual std::string address(const Route& route) const = 0;
  /// The source collections that bear our mark somewhere in the destination.
  [[nodiscard]] virtual Result<std::vector<MarkedSource>> marked() = 0;
  /// Changes nothing. Halts on a target that holds other data, or is the source itself.
  [[nodiscard]] virtual Result<TargetState> inspect(const Route& route) = 0;

  /// From now on the writes of earlier epochs must fail, in each target that is claimed.
  [[nodiscard]] virtual Result<> begin_epoch(std::uint64_t epoch) = 0;
  /// Creates the target if need be, with the source's default `collation` where that is known
  /// and means something, and marks it as ours in this epoch. Checks again what inspect() does.
  [[nodiscard]] virtual Result<> claim(const Route& route,
                                       std::optional<bson::Document> collation) = 0;
  /// `lane` is below SinkFacts::writers.
  [[nodiscard]] virtual std::unique_ptr<Writer> writer(std::size_t lane) = 0;

  /// Whether build_indexes does anything, so that the source is not asked in vain.
  [[nodiscard]] virtual bool copies_indexes() const { return false; }
  /// Gets the source's index specifications after a copy, and when the source gains one.
  [[nodiscard]] virtual Result<> build_indexes(const Route& /*route*/,
                                               std::span<const bson::OwnedDocument> /*indexes*/) {
    return {};
  }

  /// Lets a sink build a new target beside the one that is being read. Called before a resync
  /// copies anything, and again if it starts over, but not when it goes on after a restart. Until
  /// end_resync, through restarts, writes and reader() must reach the new target. That may keep
  /// what an unfinished resync put there, since a copy and a sweep follow.
  [[nodiscard]] virtual Result<> begin_resync(const Route& /*route*/) { return {}; }
  /// The target is whole: lets readers have the new one, if there is one. Writes go on meanwhile.
  /// May be repeated, and may come without a begin_resync.
  [[nodiscard]] virtual Result<> end_resync(const Route& /*route*/) { return {}; }

  /// Null unless the sink is swept. Unless it shows documents, it is asked only for its keys.
  [[nodiscard]] virtual TargetReader* reader() { return nullptr; }
};

}  // namespace leafcutter
