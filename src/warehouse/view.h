#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "rules/route.h"

/// The SQL over a table of changes, in BigQuery's dialect.
namespace leafcutter::warehouse {

[[nodiscard]] inline std::string changes_of(std::string_view target) {
  return std::string(target) + "_changes";
}

/// A table of the sink's dataset, quoted for SQL.
[[nodiscard]] std::string table_path(const BigQuerySinkConfig& sink, std::string_view table);

/// A query with a row for each key that has had a document: `_id`, its last `_document`, the
/// `_changed_at` of that, and the `deleted_at` of the first delete since, if there is one.
[[nodiscard]] std::string latest_state(std::string_view changes_path);

/// The SELECT that a reader sees, from a `latest` that holds latest_state. `typed_columns` are
/// whole lines, each with its comma.
[[nodiscard]] std::string select_from_latest(std::string_view typed_columns, Deletes deletes);

/// What the view TARGET is defined as.
[[nodiscard]] std::string view_query(const BigQuerySinkConfig& sink, Deletes deletes,
                                     const Route& route);

}  // namespace leafcutter::warehouse
