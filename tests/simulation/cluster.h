#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "ports/source.h"

namespace leafcutter::simulation {

/// A collection's name, as its place in `names`.
using Name = std::size_t;
inline constexpr Name users = 0, orders = 1, logs_a = 2, logs_b = 3, unwatched = 4, extra = 5;
inline const std::array<Namespace, 6> names{{{"shop", "users"},
                                             {"shop", "orders"},
                                             {"shop", "logs_a"},
                                             {"shop", "logs_b"},
                                             {"shop", "staging"},
                                             {"extra", "items"}}};
[[nodiscard]] Name name_of(const Namespace& name);

/// An `_id`. There are few, so that writes collide.
using Key = std::size_t;
inline constexpr Key key_count = 16;
[[nodiscard]] bson::OwnedValue id_of(Key key);
[[nodiscard]] inline Key key_of(bson::Value id) { return static_cast<Key>(id.as_integer()); }

inline constexpr std::string_view secret = "hunter2";

/// One version of one document.
struct Version {
  Key key = 0;
  bool id_is_double = false;
  std::size_t number = 0;  ///< Rises with each version of any document.
  std::size_t rank = 0;    ///< What `where` looks at.
  std::size_t slot = 0;    ///< Unique within its collection.
  bool is_unfit = false;   ///< Sinks refuse it.
  bool is_poison = false;  ///< Stages fail on it.
  bool has_secret = false;
  bool has_note = true;
  std::size_t padding = 0;

  [[nodiscard]] bson::OwnedDocument encode() const;
};

struct Table {
  std::string uuid;                                  ///< Empty: there is no such collection.
  std::array<std::uint32_t, key_count> documents{};  ///< Version numbers, or 0.
  std::bitset<names.size()> names_borne;
  bool holds_secrets = false;
  std::size_t indexes = 0;
};

using Catalog = std::array<Table, names.size()>;

struct OplogEntry {
  Operation operation = Operation::insert;
  Name name = 0;
  Name new_name = 0;
  std::string uuid;
  std::size_t version = 0;
  ClusterTime time;
};

/// The source deployment with all of its past. Changes share one cluster time until commit().
class Cluster {
 public:
  Cluster();

  /// For a removal, `version` is the one that goes.
  void write(Operation operation, Name name, Version version);
  /// The document goes to another shard, whose insert comes before the old one's delete.
  void move(Name name, Version version);
  void create(Name name);
  void create_index(Name name);
  void drop(Name name);
  void drop_database(std::string_view database);
  void rename(Name from, Name to);
  /// A new UUID, and no event.
  void reshard(Name name);
  void commit();
  void forget_before(ClusterTime time) { oldest_ = std::max(oldest_, time); }

  /// Times rise by one tick with each commit.
  [[nodiscard]] ClusterTime now() const { return {first_tick + past_.size() - 1}; }
  [[nodiscard]] ClusterTime oldest() const { return oldest_; }
  [[nodiscard]] const Catalog& at(ClusterTime time) const {
    return past_.at(time.ticks - first_tick);
  }
  [[nodiscard]] const Table& table(Name name) const { return catalog_.at(name); }
  [[nodiscard]] const Version& version(std::size_t number) const { return versions_.at(number); }
  [[nodiscard]] bson::Document document(std::size_t number) const {
    return documents_.at(number).view();
  }
  [[nodiscard]] const std::vector<OplogEntry>& oplog() const { return oplog_; }

  /// What has last happened under a name.
  struct Trace {
    std::array<ClusterTime, key_count> written_at{};
    std::array<OplogEntry, key_count> last_put;
    ClusterTime reshaped_at;
    std::size_t versions_when_vacated = 0;
  };
  [[nodiscard]] const Trace& trace(Name name) const { return traces_.at(name); }

 private:
  static constexpr std::uint64_t first_tick = 1000;

  [[nodiscard]] ClusterTime next_time() const { return {now().ticks + 1}; }
  void append(Operation operation, Name name, std::size_t version = 0, Name new_name = 0);
  void set_table(Name name, Table table);
  [[nodiscard]] std::string new_uuid();

  Catalog catalog_;
  std::vector<Catalog> past_;
  std::vector<OplogEntry> oplog_;
  std::vector<Version> versions_;
  std::vector<bson::OwnedDocument> documents_;
  std::array<Trace, names.size()> traces_;
  ClusterTime oldest_;
  std::size_t uuids_ = 0;
};

}  // namespace leafcutter::simulation
