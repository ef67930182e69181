#include "warehouse/view.h"

#include <fmt/format.h>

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

std::string view_query(const BigQuerySinkConfig& sink, Deletes deletes, const Route& route) {
  const bool is_soft = deletes == Deletes::soft;
  return fmt::format("WITH latest AS (\n{}\n)\nSELECT _id, {}_changed_at, _document\nFROM latest{}",
                     latest_state(table_path(sink, changes_of(route.target))),
                     is_soft ? "deleted_at, " : "", is_soft ? "" : "\nWHERE deleted_at IS NULL");
}

}  // namespace leafcutter::warehouse
