#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "change/namespace.h"
#include "config/config.h"
#include "formats/record.h"
#include "ports/sink.h"

/// Kafka, as a worker sees it. Only committed records exist.
namespace leafcutter {

/// What the pipeline that writes a topic says of it.
struct TopicMark {
  std::string pipeline;
  std::string sink;
  std::string deployment;
  Namespace collection;
  std::vector<Namespace> former_names;
  LogConfig log;
  formats::KeyHabit habit;

  bool operator==(const TopicMark&) const = default;
};

struct Topic {
  std::string name;
  std::string id;  ///< Another after it is deleted and made again.
  std::int32_t partitions = 0;
  bool is_compacted = false;  ///< And never cut by age or size.
  Duration tombstone_life{};
  std::optional<TopicMark> mark;  ///< Any one of them, if several collections share it.
  std::int32_t spread = 0;        ///< Keys go to so many of its partitions: the first, if it grew.

  bool operator==(const Topic&) const = default;
};

/// One partition of one topic.
struct Part {
  std::string topic;
  std::int32_t number = 0;

  auto operator<=>(const Part&) const = default;
};

using Offsets = std::map<Part, std::int64_t>;

struct Message {
  const Part* part = nullptr;
  std::int64_t offset = 0;
  WallTime time;
  formats::TopicRecord record;
};

/// Views that last until the next call of what gave them.
struct Fetched {
  std::vector<Message> messages;  ///< Those of each part in order.
  /// The parts that were read to their end, each with the offset to go on from.
  Offsets ends;
};

/// Reads some parts. It holds a few MiB besides what it returns. Used by one thread at a time.
class Cursor {
 public:
  virtual ~Cursor() = default;

  /// About `most_bytes`, or what there is, after at most `wait`. A part that stays at its end is in
  /// Fetched::ends again about once a second, but only while the brokers answer. After an error
  /// that can be retried, the next call goes on behind the last message that was returned. An
  /// offset that a part no longer has, or not yet, fails with Cause::history_lost.
  [[nodiscard]] virtual Result<Fetched> read(std::size_t most_bytes, Duration wait) = 0;
};

/// Where the last record about a key is.
struct Place {
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  bool is_live = false;  ///< It is no tombstone.

  bool operator==(const Place&) const = default;
};

/// The keys of one topic with tombstones, by formats::id_of_record, in a file without a name. Used
/// by one thread at a time.
class TopicIndex {
 public:
  virtual ~TopicIndex() = default;

  /// Reads on for about `slice`. True if it now has all that was committed before this call. It
  /// starts over by itself if it may have missed a tombstone.
  [[nodiscard]] virtual Result<bool> catch_up(Duration slice) = 0;
  /// Nothing for an id that the topic does not have.
  [[nodiscard]] virtual Result<std::vector<std::optional<Place>>> find(
      std::span<const bson::Value> ids) = 0;
  /// The live keys, as TargetReader::keys gives them. `from` holds for another index too.
  [[nodiscard]] virtual Result<KeyPage> live_keys(const std::string& from, std::size_t limit) = 0;
  /// Nothing if it has been compacted away. Quickest in rising order. It lasts until the next call.
  [[nodiscard]] virtual Result<std::optional<Message>> fetch(Place place) = 0;
};

/// Any thread may call it. It only reads.
class Topics {
 public:
  virtual ~Topics() = default;

  /// Those that the file's `topics` match, by name.
  [[nodiscard]] virtual Result<std::vector<Topic>> list() = 0;
  /// Changes whenever a mark may have. It costs one round trip.
  [[nodiscard]] virtual Result<std::int64_t> marks_version() = 0;
  /// For each part of these, the offset that a reader reaches with all that is committed now.
  [[nodiscard]] virtual Result<Offsets> ends(std::span<const Topic> topics) = 0;
  /// An offset of 0 stands for the first that a part has.
  [[nodiscard]] virtual Result<std::unique_ptr<Cursor>> open(const Offsets& from) = 0;
  /// The topic must have a mark.
  [[nodiscard]] virtual Result<std::unique_ptr<TopicIndex>> index(const Topic& topic) = 0;
};

/// A committed offset with its metadata.
struct Bookmark {
  std::int64_t offset = 0;
  std::string note;  ///< Printable ASCII.

  bool operator==(const Bookmark&) const = default;
};

using Bookmarks = std::map<Part, Bookmark>;

struct Assignment {
  std::uint64_t number = 0;  ///< Rises with each. 0: there is none.
  std::vector<Part> parts;
  bool is_revoked = false;  ///< The group waits for release(), though not for ever.
};

/// One consumer group, which hands out parts and keeps offsets. It fetches nothing, and stays a
/// member by itself however seldom it is called. Any thread may call it.
class Group {
 public:
  virtual ~Group() = default;

  /// Does not block. Joins, or changes what it is a member for; with no topics it leaves. Every
  /// rebalance revokes all that it has.
  virtual void subscribe(const std::vector<std::string>& topics) = 0;
  /// Does not block. Fails while it cannot become or stay a member.
  [[nodiscard]] virtual Result<Assignment> assignment() = 0;
  /// Does not block. That assignment was revoked, and is done with.
  virtual void release(std::uint64_t number) = 0;

  /// Succeeds only if no other member has been given these parts since that assignment; otherwise
  /// it fails with Cause::superseded, and the assignment is revoked if it was not.
  [[nodiscard]] virtual Result<> commit(std::uint64_t number, const Bookmarks& bookmarks) = 0;
  /// For those of the parts that have one. It needs no membership.
  [[nodiscard]] virtual Result<Bookmarks> committed(std::span<const Part> parts) = 0;
  [[nodiscard]] virtual Result<bool> has_members() = 0;
};

}  // namespace leafcutter
