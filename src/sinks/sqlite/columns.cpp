#include "sinks/sqlite/columns.h"

#include <fmt/format.h>

#include <map>
#include <ranges>
#include <set>

#include "base/log.h"

namespace leafcutter::sqlite {
namespace {

/// Every part is quoted, so that none is read as an index or a wildcard.
std::string json_path(std::string_view dotted) {
  std::string path = "$";
  for (const auto part : std::views::split(dotted, '.')) {
    path += ".\"";
    for (const char c : part) {
      if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
        path += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        path += c;
      }
    }
    path += '"';
  }
  return path;
}

struct Conversion {
  std::string_view affinity;
  std::string_view expression;  ///< {0} is the value and {1} its JSON type.
};

// A comparison with a CAST holds only for a text that is wholly a number, as a Decimal128 is.
// The -> operator is avoided: a SQLite before 3.38 could not even open the file.
Conversion conversion_for(ColumnType type) {
  switch (type) {
    case ColumnType::string:
      return {"TEXT", "iif({1} = 'text', {0}, NULL)"};
    case ColumnType::integer:
      return {"INTEGER",
              "iif({1} IN ('integer', 'real') AND CAST({0} AS INTEGER) = {0}, {0}, NULL)"};
    case ColumnType::number:
      return {"REAL",
              "iif({1} IN ('integer', 'real', 'text') AND CAST({0} AS NUMERIC) = {0}, {0}, NULL)"};
    case ColumnType::boolean:
      return {"INTEGER", "CASE {1} WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"};
    case ColumnType::timestamp:
      return {"TEXT", "iif({0} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T*', {0}, NULL)"};
    case ColumnType::json:
      break;
  }
  return {"TEXT",
          "CASE ifnull({1}, 'null') WHEN 'null' THEN NULL WHEN 'true' THEN 'true' "
          "WHEN 'false' THEN 'false' WHEN 'text' THEN json_quote({0}) ELSE {0} END"};
}

std::string definition(const Column& column) {
  const std::string path = quote_text(json_path(column.path));
  const Conversion conversion = conversion_for(column.type);
  const std::string expression =
      fmt::format(fmt::runtime(conversion.expression), fmt::format("json_extract(doc, {})", path),
                  fmt::format("json_type(doc, {})", path));
  // Without json_valid, one row that was tampered with would fail every query and its own repair.
  return fmt::format("{} {} AS (CASE WHEN json_valid(doc) THEN {} END)", quote_name(column.path),
                     conversion.affinity, expression);
}

Result<> record(Database& database, const Route& route, const Column& column) {
  return database.run("REPLACE INTO _leafcutter_columns VALUES (?, ?, ?)",
                      {route.target, column.path, definition(column)});
}

Result<> add(Database& database, const Route& route, const Column& column) {
  LC_TRY(database.execute(
      fmt::format("ALTER TABLE {} ADD COLUMN {}", quote_name(route.target), definition(column))));
  return record(database, route, column);
}

Result<> drop(Database& database, const Route& route, std::string_view name) {
  return database.execute(
      fmt::format("ALTER TABLE {} DROP COLUMN {}", quote_name(route.target), quote_name(name)));
}

/// SQLite cannot alter a column, nor drop one that is in use. So the table's indexes are built
/// again, and views and triggers go unchecked while the column is away.
Result<> redefine(Database& database, const Route& route, const Column& column) {
  const auto read = [](Row row) { return std::pair(row.string(0), row.string(1)); };
  LC_ASSIGN(const auto indexes,
            database.all("SELECT name, sql FROM sqlite_schema WHERE type = 'index' "
                         "AND tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL",
                         {route.target}, read));
  for (const auto& [name, sql] : indexes) {
    LC_TRY(database.execute("DROP INDEX " + quote_name(name)));
  }
  LC_TRY(database.execute("PRAGMA legacy_alter_table = ON"));
  const Result<> dropped = drop(database, route, column.path);
  LC_TRY(database.execute("PRAGMA legacy_alter_table = OFF"));
  LC_TRY(dropped);
  LC_TRY(add(database, route, column));
  for (const auto& [name, sql] : indexes) LC_TRY(database.execute(sql));
  return {};
}

Result<> retire(Database& database, const Route& route, const std::string& name) {
  Result<> dropped = drop(database, route, name);
  if (dropped) {
    return database.run("DELETE FROM _leafcutter_columns WHERE target = ? AND name = ?",
                        {route.target, name});
  }
  if (dropped.error().remedy != Remedy::halt || !database.in_transaction()) return dropped;
  log::warning(R"(column "{}" of table "{}" is no longer in `columns`, but stays: {})", name,
               route.target, dropped.error().message);
  return {};
}

}  // namespace

Result<> check_columns(const Route& route) {
  std::set<std::string> taken = {"id", "doc", "deleted_at"};
  for (const Column& column : route.columns) {
    if (!taken.insert(fold_name(column.path)).second || column.path.contains('\0')) {
      return bad_input(
          fmt::format(R"(table "{}" cannot have a column "{}": id, doc and deleted_at are taken, )"
                      "and names must differ in more than case",
                      route.target, column.path),
          "give the field another name with `rename`, and list that in `columns`");
    }
  }
  return {};
}

std::string column_list(const Route& route) {
  std::string list;
  for (const Column& column : route.columns) list.append(",\n  ").append(definition(column));
  return list;
}

Result<> record_new_columns(Database& database, const Route& route) {
  LC_TRY(database.run("DELETE FROM _leafcutter_columns WHERE target = ?", {route.target}));
  for (const Column& column : route.columns) LC_TRY(record(database, route, column));
  return {};
}

Result<> reconcile_columns(Database& database, const Route& route) {
  // By folded name; the definition is empty for a column that is not ours.
  std::map<std::string, std::string> present;
  LC_TRY(database.scan(
      "SELECT lower(found.name), ours.definition FROM pragma_table_xinfo(?1) AS found "
      "LEFT JOIN _leafcutter_columns AS ours "
      "ON ours.target = ?1 AND ours.name = found.name AND found.hidden",
      {route.target}, [&](Row row) { return present.emplace(row.bytes(0), row.bytes(1)).second; }));

  for (const Column& column : route.columns) {
    const auto found = present.extract(fold_name(column.path));
    if (!found) {
      LC_TRY(add(database, route, column));
    } else if (found.mapped().empty()) {
      return halt(fmt::format(R"(table "{}" in {} already has a column "{}" of its own)",
                              route.target, database.name(), column.path),
                  "drop that column, or take it out of `columns`");
    } else if (found.mapped() != definition(column)) {
      LC_TRY(redefine(database, route, column));
    }
  }
  for (const auto& [name, recorded] : present) {
    if (!recorded.empty()) LC_TRY(retire(database, route, name));
  }
  return {};
}

}  // namespace leafcutter::sqlite
