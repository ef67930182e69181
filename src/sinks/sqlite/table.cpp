#include "sinks/sqlite/table.h"

#include <fmt/format.h>

#include "sinks/sqlite/columns.h"

namespace leafcutter::sqlite {
namespace {

/// A mark outlives a table that is dropped. The seal, an index without entries, does not.
std::string seal_name(std::string_view target) {
  return fmt::format("{}seal_{}", reserved_prefix, fold_name(target));
}

Result<> seal(Database& database, std::string_view target) {
  // A table that was renamed has taken the old seal with it.
  return database.execute(
      fmt::format("DROP INDEX IF EXISTS {0}; CREATE INDEX {0} ON {1} (id) WHERE 0",
                  quote_name(seal_name(target)), quote_name(target)));
}

Result<bool> is_sealed(Database& database, std::string_view target) {
  LC_ASSIGN(const std::int64_t seals,
            database.integer("SELECT count(*) FROM pragma_index_list(?) WHERE name = ?",
                             {target, seal_name(target)}));
  return seals != 0;
}

/// With any other primary key, two keys could meet in one row.
Result<bool> has_exact_key(Database& database, std::string_view target) {
  LC_ASSIGN(const std::int64_t exact,
            database.integer(
                "SELECT count(*) = 1 AND min(part.name LIKE 'id' AND part.coll LIKE 'binary') "
                "FROM pragma_index_list(?) AS list, pragma_index_xinfo(list.name) AS part "
                "WHERE list.origin = 'pk' AND part.key",
                {target}));
  return exact != 0;
}

Failure other_data(const Database& database, const Table& table, const Route& route,
                   const Tenant& tenant) {
  std::string owner;
  if (table.is_sealed && table.mark) {
    owner = fmt::format(
        ": pipeline \"{}\" copies {} into it{}", table.mark->pipeline, table.mark->collection,
        table.mark->deployment == tenant.deployment ? "" : " from another deployment");
  }
  return halt(
      fmt::format("table \"{}\" in {} holds other data{}", route.target, database.name(), owner),
      "choose another `target` or `path`, drop the table, or set `adopt: true` to overwrite it");
}

}  // namespace

Result<Table> look_at(Database& database, std::string_view target) {
  Table table;
  int text_columns = 0;
  LC_TRY(database.scan(
      "SELECT lower(name), type LIKE 'text' AND NOT hidden FROM pragma_table_xinfo(?)", {target},
      [&](Row row) {
        table.exists = true;
        if (row.bytes(0) == "deleted_at") table.has_deleted_at = true;
        if ((row.bytes(0) == "id" || row.bytes(0) == "doc") && row.integer(1) != 0) ++text_columns;
        return true;
      }));
  // Also that of a table which is gone, since its holders are still to be shut out.
  LC_ASSIGN(const bool keeps_marks, has_ledger(database));
  if (keeps_marks) {
    LC_ASSIGN(table.mark, load_mark(database, target));
  }
  if (text_columns != 2) return table;
  LC_ASSIGN(table.has_our_shape, has_exact_key(database, target));
  LC_ASSIGN(table.is_sealed, is_sealed(database, target));
  return table;
}

Failure misshapen(const Database& database, std::string_view target) {
  return halt(fmt::format("\"{}\" in {} holds other data, and cannot be adopted: it is not a table "
                          "(id TEXT PRIMARY KEY, doc TEXT)",
                          target, database.name()),
              "choose another `target` or `path`, or drop it");
}

Result<> check_names(const Route& route) {
  const std::string folded = fold_name(route.target);
  if (folded.starts_with("sqlite_") || folded.starts_with(reserved_prefix) ||
      folded.contains('\0')) {
    return bad_input(fmt::format("a SQLite table cannot be named \"{}\"", route.target),
                     "choose a `target` that starts with neither sqlite_ nor _leafcutter_");
  }
  return check_columns(route);
}

Result<Tenancy> judge(Database& database, const Table& table, const Route& route,
                      const Tenant& tenant, bool adopt) {
  if (!table.exists) return Tenancy::vacant;
  if (!table.has_our_shape) return misshapen(database, route.target);
  if (table.is_sealed && table.mark) {
    if (table.mark->is_of(tenant, route.source.text())) return Tenancy::ours;
  } else {
    LC_ASSIGN(const std::int64_t rows,
              database.integer(fmt::format("SELECT 1 FROM {} LIMIT 1", quote_name(route.target))));
    if (rows == 0) return Tenancy::vacant;
  }
  if (!adopt) return other_data(database, table, route, tenant);
  return Tenancy::adopted;
}

Result<Table> claim_table(Database& database, const Route& route, const Tenant& tenant,
                          const SinkConfig& sink, const Inspections& inspections) {
  LC_ASSIGN(const Table found, look_at(database, route.target));
  LC_ASSIGN(const Tenancy tenancy, judge(database, found, route, tenant, sink.adopt));
  Roster roster = found.mark ? found.mark->roster : Roster();
  LC_ASSIGN(const std::vector<Holding> displaced,
            inspections.claim(roster, tenancy, tenant.holding, route));
  for (const Holding& other : displaced) {
    if (other != tenant.holding && found.mark && found.mark->pipeline == tenant.pipeline) {
      LC_TRY(remove_fence(database, tenant, other));
    }
  }

  const bool soft = sink.deletes == Deletes::soft;
  const std::string name = quote_name(route.target);
  if (found.exists) {
    if (soft && !found.has_deleted_at) {
      LC_TRY(database.execute(fmt::format("ALTER TABLE {} ADD COLUMN deleted_at TEXT", name)));
    }
    LC_TRY(reconcile_columns(database, route));
  } else {
    // Columns at once, since each ALTER TABLE reads the schema of the whole file again.
    LC_TRY(database.execute(fmt::format("CREATE TABLE {} (id TEXT PRIMARY KEY, doc TEXT{}{})", name,
                                        soft ? ", deleted_at TEXT" : "", column_list(route))));
    LC_TRY(record_new_columns(database, route));
  }
  if (!found.is_sealed) LC_TRY(seal(database, route.target));

  // Rows that an earlier owner left keep their keys.
  const bool keeps_keys = found.mark && tenancy != Tenancy::vacant;
  const Mark mark{.pipeline = tenant.pipeline,
                  .deployment = tenant.deployment,
                  .collection = route.source.text(),
                  .roster = std::move(roster),
                  .key_type = keeps_keys ? found.mark->key_type : bson::KeyType::none};
  LC_TRY(save_mark(database, route.target, mark));
  return Table{.exists = true,
               .has_our_shape = true,
               .has_deleted_at = found.has_deleted_at || soft,
               .is_sealed = true,
               .mark = mark};
}

}  // namespace leafcutter::sqlite
