#include "state/sqlite_store.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "bson/builder.h"
#include "bson/identity.h"
#include "state/name_lock.h"
#include "state/sqlite_schema.h"

namespace leafcutter {
namespace {

using sqlite::Blob;
using sqlite::Cell;
using sqlite::Row;

std::int64_t stored(WallTime time) { return time.time_since_epoch().count(); }
std::int64_t stored(Parking why) { return static_cast<std::int64_t>(why); }
Cell stored(std::optional<WallTime> time) { return time ? Cell(stored(*time)) : Cell(); }
std::int64_t is_doubt(const ParkedKey& key) { return key.why == Parking::doubt ? 1 : 0; }

std::int64_t row_limit(std::size_t limit) {
  return static_cast<std::int64_t>(
      std::min<std::size_t>(limit, std::numeric_limits<std::int64_t>::max()));
}

/// Its id is missing if the stored one is damaged.
ParkedKey read_parked(Row row) {
  const std::optional<bson::Document> wrapper = bson::Document::parse(row.bytes(2));
  const auto time = [&](int column) { return WallTime(Duration(row.integer(column))); };
  return {.sink = row.string(0),
          .collection = Namespace::parse(row.bytes(1)),
          .id = bson::OwnedValue(wrapper.value_or(bson::Document())["_id"]),
          .why = static_cast<Parking>(row.integer(3)),
          .reason = row.string(4),
          .since = time(5),
          .due = row.is_null(6) ? std::nullopt : std::optional(time(6)),
          .number = row.integer(7)};
}

class SqliteStore final : public Store {
 public:
  SqliteStore(sqlite::Database database, NameLock lock, std::string pipeline)
      : database_(std::move(database)), lock_(std::move(lock)), pipeline_(std::move(pipeline)) {}

  Result<bool> try_lock() override {
    const std::scoped_lock guard(mutex_);
    return lock_.try_lock();
  }

  Result<bool> is_locked() override {
    const std::scoped_lock guard(mutex_);
    return lock_.is_held_by_another();
  }

  Result<std::uint64_t> raise_epoch(std::uint64_t at_least) override {
    return change([&] {
      return database_.integer(
          "INSERT INTO epochs VALUES (?1, max(?2, 1)) "
          "ON CONFLICT (pipeline) DO UPDATE SET epoch = max(?2, epoch + 1) RETURNING epoch",
          {pipeline_, static_cast<std::int64_t>(at_least)});
    });
  }

  Result<std::vector<Record>> load(const std::string& sink) override {
    const std::scoped_lock guard(mutex_);
    return database_.all(
        "SELECT key, value FROM checkpoints WHERE pipeline = ? AND sink = ? ORDER BY key",
        {pipeline_, sink}, [](Row row) { return Record{row.string(0), row.string(1)}; });
  }

  Result<> save(const std::string& sink, const CheckpointUpdate& update) override {
    return change([&]() -> Result<> {
      if (update.replaces_all) {
        LC_TRY(database_.run("DELETE FROM checkpoints WHERE pipeline = ? AND sink = ?",
                             {pipeline_, sink}));
      }
      for (const Record& record : update.records) {
        LC_TRY(
            database_.run("INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4) "
                          "ON CONFLICT (pipeline, sink, key) DO UPDATE SET value = ?4",
                          {pipeline_, sink, Blob{record.key}, Blob{record.value}}));
      }
      return {};
    });
  }

  Result<> park(std::span<const ParkedKey> keys) override {
    return change_each(keys, [&](const ParkedKey& key, const std::string& collection, Blob id) {
      const bson::OwnedDocument wrapper = bson::Builder().value("_id", key.id.view()).finish();
      return database_.run(
          "INSERT INTO parked (pipeline, sink, collection, canonical_id, is_doubt, id, why, reason,"
          "  since, due) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) "
          "ON CONFLICT (pipeline, sink, collection, canonical_id, is_doubt) DO UPDATE "
          "SET id = ?6, why = ?7, reason = ?8, since = iif(why = ?11 AND ?7 = ?11, since, ?9),"
          "  due = iif(why = ?11 AND ?7 = ?11, due, ?10)",
          {pipeline_, key.sink, collection, id, is_doubt(key), Blob{wrapper.view().bytes()},
           stored(key.why), key.reason, stored(key.since), stored(key.due),
           stored(Parking::conflict)});
    });
  }

  Result<> unpark(std::span<const ParkedKey> keys) override {
    return change_each(keys, [&](const ParkedKey& key, const std::string& collection, Blob id) {
      return database_.run(
          "DELETE FROM parked "
          "WHERE (pipeline, sink, collection, canonical_id, is_doubt) = (?, ?, ?, ?, ?)",
          {pipeline_, key.sink, collection, id, is_doubt(key)});
    });
  }

  Result<> reschedule(std::span<const ParkedKey> keys) override {
    return change_each(keys, [&](const ParkedKey& key, const std::string& collection, Blob id) {
      return database_.run(
          "UPDATE parked SET due = ? "
          "WHERE (pipeline, sink, collection, canonical_id, is_doubt) = (?, ?, ?, ?, ?)",
          {stored(key.due), pipeline_, key.sink, collection, id, is_doubt(key)});
    });
  }

  Result<> make_due(const std::string& sink, Parking why, WallTime due) override {
    return change([&] {
      return database_.run("UPDATE parked SET due = ? WHERE pipeline = ? AND sink = ? AND why = ?",
                           {stored(due), pipeline_, sink, stored(why)});
    });
  }

  Result<std::vector<ParkedKey>> due(const std::string& sink, WallTime now,
                                     std::size_t limit) override {
    return select_parked("due <= ? ORDER BY due, number", sink, stored(now), limit);
  }

  Result<std::vector<ParkedKey>> parked(const std::string& sink, std::int64_t after,
                                        std::size_t limit) override {
    return select_parked("number > ? ORDER BY number", sink, after, limit);
  }

  Result<ParkedCounts> count_parked(const std::string& sink) override {
    const std::scoped_lock guard(mutex_);
    const auto read = [](Row row) { return ParkedCounts{row.integer(0), row.integer(1)}; };
    LC_ASSIGN(
        const std::vector<ParkedCounts> counts,
        database_.all("SELECT rejects, pending FROM parked_counts WHERE pipeline = ? AND sink = ?",
                      {pipeline_, sink}, read));
    return counts.empty() ? ParkedCounts() : counts.front();
  }

  Result<> request_resync(const ResyncRequest& request) override {
    const std::string collection = request.collection ? request.collection->text() : "";
    return change([&] {
      return database_.run(
          "INSERT INTO resync_requests (pipeline, sink, collection) VALUES (?, ?, nullif(?, ''))",
          {pipeline_, request.sink, collection});
    });
  }

  Result<std::vector<ResyncRequest>> resync_requests() override {
    const std::scoped_lock guard(mutex_);
    return database_.all(
        "SELECT sink, collection, number FROM resync_requests WHERE pipeline = ? ORDER BY number",
        {pipeline_}, [](Row row) {
          ResyncRequest request{.sink = row.string(0), .number = row.integer(2)};
          if (!row.is_null(1)) request.collection = Namespace::parse(row.bytes(1));
          return request;
        });
  }

  Result<> remove_resync_request(std::int64_t number) override {
    return change([&] {
      return database_.run("DELETE FROM resync_requests WHERE pipeline = ? AND number = ?",
                           {pipeline_, number});
    });
  }

  Result<> set_paused(const std::string& sink, bool paused) override {
    return change([&] {
      return database_.run(paused ? "INSERT OR IGNORE INTO paused_sinks VALUES (?, ?)"
                                  : "DELETE FROM paused_sinks WHERE pipeline = ? AND sink = ?",
                           {pipeline_, sink});
    });
  }

  Result<std::set<std::string>> paused_sinks() override {
    const std::scoped_lock guard(mutex_);
    LC_ASSIGN(const auto names, database_.all("SELECT sink FROM paused_sinks WHERE pipeline = ?",
                                              {pipeline_}, [](Row row) { return row.string(0); }));
    return std::set(names.begin(), names.end());
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> change(Work work) {
    const std::scoped_lock guard(mutex_);
    return database_.transaction(sqlite::Access::write, work);
  }

  template <class Work>
  Result<> change_each(std::span<const ParkedKey> keys, Work work) {
    if (keys.empty()) return {};
    return change([&]() -> Result<> {
      for (const ParkedKey& key : keys) {
        LC_TRY(work(key, key.collection.text(), Blob{bson::canonical_id(key.id.view())}));
      }
      return {};
    });
  }

  Result<std::vector<ParkedKey>> select_parked(const std::string& selection,
                                               const std::string& sink, std::int64_t bound,
                                               std::size_t limit) {
    const std::string sql =
        "SELECT sink, collection, id, why, reason, since, due, number FROM parked "
        "WHERE pipeline = ? AND sink = ? AND " +
        selection + " LIMIT ?";
    const std::scoped_lock guard(mutex_);
    LC_ASSIGN(std::vector<ParkedKey> keys,
              database_.all(sql, {pipeline_, sink, bound, row_limit(limit)}, read_parked));
    if (std::ranges::any_of(keys, [](const ParkedKey& key) { return !key.id; })) {
      return database_.damaged();
    }
    return keys;
  }

  std::mutex mutex_;
  sqlite::Database database_;
  NameLock lock_;
  std::string pipeline_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite_store(const std::filesystem::path& path,
                                                 const std::string& pipeline) {
  LC_ASSIGN(sqlite::Database database, open_state_file(path));
  // Beside the real file, so that a symbolic link to it leads to the same lock.
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) return halt("cannot find " + database.name() + ": " + error.message());
  return std::make_unique<SqliteStore>(std::move(database),
                                       NameLock(real.string() + "-lock", pipeline), pipeline);
}

}  // namespace leafcutter
