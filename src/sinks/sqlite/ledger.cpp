#include "sinks/sqlite/ledger.h"

#include <fmt/format.h>

#include "bson/from_json.h"
#include "bson/json.h"

namespace leafcutter::sqlite {
namespace {

// In a table, since user_version belongs to the file's user.
constexpr std::int64_t format_version = 1;

constexpr std::string_view tables = R"(
CREATE TABLE IF NOT EXISTS _leafcutter_format (version INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS _leafcutter_epochs (
  pipeline TEXT, sink TEXT, holder TEXT, epoch INTEGER NOT NULL,
  PRIMARY KEY (pipeline, sink, holder)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS _leafcutter_checkpoints (
  pipeline TEXT NOT NULL, sink TEXT NOT NULL, book TEXT NOT NULL, key BLOB NOT NULL,
  value BLOB NOT NULL, PRIMARY KEY (pipeline, sink, book, key));
CREATE TABLE IF NOT EXISTS _leafcutter_marks (
  target TEXT COLLATE NOCASE PRIMARY KEY, pipeline TEXT NOT NULL, deployment TEXT NOT NULL,
  collection TEXT NOT NULL, roster TEXT NOT NULL, key_type TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS _leafcutter_columns (
  target TEXT COLLATE NOCASE, name TEXT COLLATE NOCASE, definition TEXT NOT NULL,
  PRIMARY KEY (target, name)) WITHOUT ROWID;
)";

}  // namespace

Result<bool> has_ledger(Database& database) {
  LC_ASSIGN(const std::int64_t columns,
            database.integer("SELECT count(*) FROM pragma_table_info('_leafcutter_format')"));
  if (columns == 0) return false;
  LC_ASSIGN(const std::int64_t version,
            database.integer("SELECT max(version) FROM _leafcutter_format"));
  if (version > format_version) {
    return halt(fmt::format("{} has format {}, and this Leafcutter knows only {}", database.name(),
                            version, format_version),
                "run the newer version that wrote it");
  }
  return true;
}

Result<> create_ledger(Database& database) {
  LC_TRY(has_ledger(database));
  return database.execute(fmt::format("{} INSERT OR IGNORE INTO _leafcutter_format VALUES ({})",
                                      tables, format_version));
}

Result<std::optional<Mark>> load_mark(Database& database, std::string_view target) {
  std::optional<Mark> mark;
  LC_TRY(database.scan(
      "SELECT pipeline, deployment, collection, roster, key_type FROM _leafcutter_marks "
      "WHERE target = ?",
      {target}, [&](Row row) {
        const auto roster = bson::from_plain_json(row.bytes(3)).value_or(bson::OwnedDocument());
        mark = {.pipeline = row.string(0),
                .deployment = row.string(1),
                .collection = row.string(2),
                .roster = Roster::read(roster.view().as_value()),
                .key_type = bson::key_type_named(row.bytes(4))};
        return false;
      }));
  return mark;
}

Result<std::vector<std::string>> marked_collections(Database& database, const Tenant& tenant) {
  std::vector<std::string> names;
  LC_TRY(database.scan(
      "SELECT collection FROM _leafcutter_marks WHERE pipeline = ? AND deployment = ?",
      {tenant.pipeline, tenant.deployment}, [&](Row row) {
        names.push_back(row.string(0));
        return true;
      }));
  return names;
}

Result<> save_mark(Database& database, std::string_view target, const Mark& mark) {
  const std::string roster = bson::to_plain_json(mark.roster.stored().view().as_value());
  return database.run("REPLACE INTO _leafcutter_marks VALUES (?, ?, ?, ?, ?, ?)",
                      {target, mark.pipeline, mark.deployment, mark.collection, roster,
                       bson::key_type_name(mark.key_type)});
}

Result<std::uint64_t> highest_epoch(Database& database, const Tenant& tenant) {
  return database.integer(
      "SELECT max(epoch) FROM _leafcutter_epochs WHERE pipeline = ? AND holder = ?",
      {tenant.pipeline, tenant.holding.holder});
}

Result<> raise_fence(Database& database, const Tenant& tenant) {
  LC_TRY(has_fence(database, tenant));
  const auto& [holder, epoch] = tenant.holding;
  return database.run("REPLACE INTO _leafcutter_epochs VALUES (?, ?, ?, ?)",
                      {tenant.pipeline, tenant.sink, holder, static_cast<std::int64_t>(epoch)});
}

Result<bool> has_fence(Database& database, const Tenant& tenant) {
  LC_ASSIGN(
      const std::uint64_t latest,
      database.integer(
          "SELECT epoch FROM _leafcutter_epochs WHERE pipeline = ? AND sink = ? AND holder = ?",
          {tenant.pipeline, tenant.sink, tenant.holding.holder}));
  if (latest > tenant.holding.epoch) return superseded(database.name());
  return latest == tenant.holding.epoch;
}

Result<> remove_fence(Database& database, const Tenant& tenant, const Holding& other) {
  return database.run(
      "DELETE FROM _leafcutter_epochs WHERE pipeline = ? AND sink = ? AND holder = ? AND epoch = ?",
      {tenant.pipeline, tenant.sink, other.holder, static_cast<std::int64_t>(other.epoch)});
}

Result<std::vector<Record>> load_checkpoint(Database& database, const Tenant& tenant) {
  return database.all(
      "SELECT key, value FROM _leafcutter_checkpoints "
      "WHERE pipeline = ? AND sink = ? AND book = ? ORDER BY key",
      {tenant.pipeline, tenant.sink, tenant.book},
      [](Row row) { return Record{row.string(0), row.string(1)}; });
}

Result<> save_checkpoint(Database& database, const Tenant& tenant, const CheckpointUpdate& update) {
  if (update.replaces_all) {
    LC_TRY(database.run(
        "DELETE FROM _leafcutter_checkpoints WHERE pipeline = ? AND sink = ? AND book = ?",
        {tenant.pipeline, tenant.sink, tenant.book}));
  }
  for (const Record& record : update.records) {
    LC_TRY(database.run(
        "INSERT INTO _leafcutter_checkpoints VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT (pipeline, sink, book, key) DO UPDATE SET value = ?5",
        {tenant.pipeline, tenant.sink, tenant.book, Blob{record.key}, Blob{record.value}}));
  }
  return {};
}

}  // namespace leafcutter::sqlite
