#include "warehouse/view.h"

#include <fmt/format.h>

#include "warehouse/columns.h"

namespace leafcutter::warehouse {

std::string table_path(const BigQuerySinkConfig& sink, std::string_view table) {
  // None of the three can hold a backtick or a backslash.
  return fmt::format("`{}`.`{}`.`{}`", sink.project, sink.dataset, table);
}

// It asks for `provenance` rather than `document`, which a query that shows none would pay for.
std::string latest_state(std::string_view changes_path) {
  return fmt::format(R"(SELECT _id, document AS _document, source_time AS _changed_at, deleted_at
FROM (
  SELECT _id, stamp, provenance, document, source_time,
    MIN(IF(operation = 'delete', source_time, NULL)) OVER (
      PARTITION BY _id ORDER BY stamp DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS deleted_at
  FROM {}
  WHERE _id IS NOT NULL
)
WHERE provenance IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY _id ORDER BY stamp DESC) = 1)",
                     changes_path);
}

std::string select_from_latest(std::string_view typed_columns, Deletes deletes) {
  const bool is_soft = deletes == Deletes::soft;
  return fmt::format("SELECT\n  _id,\n{}{}  _changed_at,\n  _document\nFROM latest{}",
                     typed_columns, is_soft ? "  deleted_at,\n" : "",
                     is_soft ? "" : "\nWHERE deleted_at IS NULL");
}

std::string view_query(const BigQuerySinkConfig& sink, Deletes deletes, const Route& route) {
  Names names(longest_column_name, own_columns);
  std::string columns;
  for (const auto& [path, type] : typed_paths(route.columns)) {
    columns += fmt::format("  {} AS `{}`,\n", shown_as(type, value_at("_document", path)),
                           names.give(path));
  }
  return fmt::format("WITH latest AS (\n{}\n)\n{}",
                     latest_state(table_path(sink, changes_of(route.target))),
                     select_from_latest(columns, deletes));
}

}  // namespace leafcutter::warehouse
