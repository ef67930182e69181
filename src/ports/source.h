#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/view.h"
#include "change/checkpoint.h"
#include "change/namespace.h"
#include "change/position.h"

namespace leafcutter {

/// Server replies that views point into.
struct Buffers {
  std::vector<std::shared_ptr<const void>> owners;
  std::size_t bytes = 0;

  void take(Buffers other) {
    owners.insert(owners.end(), other.owners.begin(), other.owners.end());
    bytes += other.bytes;
  }
};

enum class Operation : std::uint8_t {
  insert,
  update,
  replace,
  remove,
  create,
  create_view,  ///< Or a time series.
  create_indexes,
  drop,
  rename,
  drop_database,
};

struct NameView {
  std::string_view database;
  std::string_view collection;

  [[nodiscard]] Namespace owned() const { return {std::string(database), std::string(collection)}; }
};

struct Event {
  Operation operation = Operation::insert;
  ClusterTime time;
  /// Tells it from the other events of its time, and sorts in stream order. Unlike a resume token
  /// it holds no value of the document, so it may be stored and shown.
  std::string_view token;
  WallTime wall_time;
  NameView name;
  NameView new_name;      ///< Of a rename.
  std::string_view uuid;  ///< Of the collection.
  bson::Value id;
  /// Of an insert or a replace, unless it was too large; of an update, if there is a post-image.
  std::optional<bson::Document> document;
  bson::Document raw;
  bool is_in_transaction = false;
};

struct EventBatch {
  Buffers buffers;
  std::vector<Event> events;
  Position end;  ///< Behind its last event.
};

/// Used by one thread at a time.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  /// Up to `limit` events, waiting at most `wait` for the first. After an error that can be
  /// retried, the next call goes on behind the last batch that was returned.
  [[nodiscard]] virtual Result<EventBatch> read(std::size_t limit, Duration wait) = 0;
};

struct Deployment {
  std::string id;
  bool sharded = false;
};

struct Collection {
  Namespace name;
  std::string uuid;  ///< Empty for a view or a time series, which cannot be watched.
  bson::OwnedDocument collation;
};

/// Which collection to read, and how. If that name no longer has that UUID the read fails with
/// Cause::collection_replaced, so one collection's documents never pass under another's rules.
struct Read {
  Namespace name;
  std::string uuid;
  ClusterTime not_before;  ///< The answer is majority-committed, and at least this new.
  bool ids_only = false;
};

struct Documents {
  Buffers buffers;
  std::vector<bson::Document> documents;
  bool complete = true;  ///< False if there is more than was asked for or than a reply holds.
  /// A time that the server had reached, so that a later read need not wait for it. May be zero.
  ClusterTime reached;
};

struct CopyPlan {
  std::vector<KeyRange> ranges;  ///< Together the whole collection.
  std::int64_t documents = 0;    ///< An estimate.
};

/// The MongoDB deployment that is mirrored. Any thread may call it. It only reads.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual Result<Deployment> identify() = 0;
  /// At or after every write that has been acknowledged.
  [[nodiscard]] virtual Result<ClusterTime> now() = 0;
  /// Those that the file's patterns match.
  [[nodiscard]] virtual Result<std::vector<Collection>> collections() = 0;
  [[nodiscard]] virtual Result<std::optional<Collection>> describe(const Namespace& name) = 0;
  [[nodiscard]] virtual Result<std::vector<bson::OwnedDocument>> indexes(const Namespace& name) = 0;

  /// The events from `time` on, at least of the collections that the patterns match.
  [[nodiscard]] virtual std::unique_ptr<ChangeStream> stream(ClusterTime time) = 0;

  /// Those of `ids` that exist and pass `stages`, in any order. Remedy::reject says that the stages
  /// fail on one of them or, if there are no ids, that they are not valid.
  [[nodiscard]] virtual Result<Documents> lookup(const Read& read, bson::Document stages,
                                                 std::span<const bson::Value> ids) = 0;
  /// The same for documents with distinct `_id`s that the collection once held, and need not hold
  /// now.
  [[nodiscard]] virtual Result<Documents> evaluate(const Read& read, bson::Document stages,
                                                   std::span<const bson::Document> documents) = 0;
  /// The first documents of `range`, in order. There is at least one, unless it is complete.
  [[nodiscard]] virtual Result<Documents> scan(const Read& read, const KeyRange& range,
                                               std::size_t limit) = 0;
  /// Cuts a large collection into up to `parts` ranges of about equal size.
  [[nodiscard]] virtual Result<CopyPlan> plan(const Read& read, std::size_t parts) = 0;
  /// Some documents, old and new.
  [[nodiscard]] virtual Result<Documents> sample(const Namespace& name) = 0;
};

}  // namespace leafcutter
