#include "state/sqlite_schema.h"

#include <fmt/format.h>

#include "base/bytes.h"

namespace leafcutter {
namespace {

using sqlite::Access;
using sqlite::Database;

constexpr std::int64_t application_id = 0x4c656166;  // "Leaf"
constexpr std::int64_t format_version = 1;
// Every command opens the file. In a larger one, damage shows when its page is read.
constexpr std::int64_t largest_checked_bytes = 16 * mebibyte;

// `why` holds the numbers of Parking. The triggers keep the counts, so that polling them does not
// cost more as keys pile up.
constexpr std::string_view tables = R"(
CREATE TABLE epochs (pipeline TEXT PRIMARY KEY, epoch INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE checkpoints (
  pipeline TEXT NOT NULL, sink TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,
  PRIMARY KEY (pipeline, sink, key));
CREATE TABLE resync_requests (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  pipeline TEXT NOT NULL, sink TEXT NOT NULL, collection TEXT);
CREATE TABLE paused_sinks (pipeline TEXT, sink TEXT, PRIMARY KEY (pipeline, sink)) WITHOUT ROWID;
CREATE TABLE parked (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  pipeline TEXT NOT NULL, sink TEXT NOT NULL, collection TEXT NOT NULL,
  canonical_id BLOB NOT NULL, is_doubt INTEGER NOT NULL, id BLOB NOT NULL,
  why INTEGER NOT NULL, reason TEXT NOT NULL, since INTEGER NOT NULL, due INTEGER,
  is_reject INTEGER AS (why IN (0, 1)),
  is_pending INTEGER AS (why = 2 OR (why = 0 AND due IS NOT NULL)),
  UNIQUE (pipeline, sink, collection, canonical_id, is_doubt));
CREATE INDEX parked_by_number ON parked (pipeline, sink);
CREATE INDEX parked_by_due ON parked (pipeline, sink, due) WHERE due IS NOT NULL;
CREATE TABLE parked_counts (
  pipeline TEXT, sink TEXT, rejects INTEGER NOT NULL, pending INTEGER NOT NULL,
  PRIMARY KEY (pipeline, sink)) WITHOUT ROWID;
CREATE TRIGGER count_added AFTER INSERT ON parked BEGIN
  INSERT INTO parked_counts VALUES (new.pipeline, new.sink, new.is_reject, new.is_pending)
  ON CONFLICT (pipeline, sink) DO UPDATE
  SET rejects = rejects + new.is_reject, pending = pending + new.is_pending;
END;
CREATE TRIGGER count_changed AFTER UPDATE ON parked BEGIN
  UPDATE parked_counts
  SET rejects = rejects + new.is_reject - old.is_reject,
      pending = pending + new.is_pending - old.is_pending
  WHERE pipeline = old.pipeline AND sink = old.sink;
END;
CREATE TRIGGER count_removed AFTER DELETE ON parked BEGIN
  UPDATE parked_counts SET rejects = rejects - old.is_reject, pending = pending - old.is_pending
  WHERE pipeline = old.pipeline AND sink = old.sink;
END;
)";

Result<bool> is_blank(Database& database) {
  LC_ASSIGN(const std::int64_t application, database.integer("PRAGMA application_id"));
  LC_ASSIGN(const std::int64_t version, database.integer("PRAGMA user_version"));
  LC_ASSIGN(const std::int64_t objects, database.integer("SELECT count(*) FROM sqlite_schema"));
  if (application == 0 && version == 0 && objects == 0) return true;
  if (application != application_id) {
    return halt(database.name() + " is some other SQLite database",
                "give `state` a file of its own");
  }
  if (version > format_version) {
    return halt(fmt::format("{} has format {}, and this Leafcutter knows only {}", database.name(),
                            version, format_version),
                "run the newer version that wrote it");
  }
  return false;
}

Result<> check_pages(Database& database) {
  LC_ASSIGN(const std::int64_t bytes,
            database.integer("SELECT page_count * page_size FROM pragma_page_count, "
                             "pragma_page_size"));
  if (bytes > largest_checked_bytes) return {};
  LC_ASSIGN(const std::int64_t sound,
            database.integer("SELECT quick_check = 'ok' FROM pragma_quick_check LIMIT 1"));
  if (sound == 0) return database.damaged();
  return {};
}

Result<> lay_out(Database& database) {
  // Another process may have been quicker.
  LC_ASSIGN(const bool blank, is_blank(database));
  if (!blank) return {};
  return database.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}",
                                      tables, application_id, format_version));
}

}  // namespace

Result<Database> open_state_file(const std::filesystem::path& path) {
  LC_ASSIGN(Database database, Database::open(path, sqlite::Role::state, Access::write, mebibyte));
  LC_ASSIGN(const bool blank,
            database.transaction(Access::read, [&] { return is_blank(database); }));
  LC_TRY(check_pages(database));
  LC_TRY(database.use_write_ahead_log(4 * mebibyte));
  if (blank) LC_TRY(database.transaction(Access::write, [&] { return lay_out(database); }));
  return database;
}

}  // namespace leafcutter
