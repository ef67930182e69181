#include "dbt/models.h"

#include <fmt/format.h>

#include "dbt/quoting.h"
#include "warehouse/view.h"

namespace leafcutter::dbt {
namespace {

using namespace fmt::literals;
using warehouse::Names;

/// dbt makes the names of files from a model's, with a test's name around it.
constexpr std::size_t longest_model_name = 120;

constexpr auto own_columns_of_elements = std::to_array<std::string_view>(
    {"_key", "_parent_key", "_document_id", "_position", "deleted_at", "_element"});

constexpr std::string_view source_yaml = R"(
sources:
  - name: leafcutter
    database: {project}
    schema: {dataset}
    tables:
      - name: "{name}_changes"
        identifier: {table}
        config:
          loaded_at_field: loaded_at
          freshness:
            # No error, since a collection that nobody writes to looks the same.
            warn_after: {{count: 24, period: hour}}
            filter: loaded_at >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 7 DAY)

models:
)";

constexpr std::string_view latest_sql = R"(
{{{{ config(materialized='incremental', unique_key='row_key', cluster_by='_id') }}}}

{{{{ latest_rows({source}) }}}}
)";

constexpr std::string_view current_sql = R"(
WITH latest AS (
  {{{{ latest_state(ref('{latest}')) }}}}
)

{select}
)";

constexpr std::string_view history_sql = R"(
{{{{ config(materialized='view') }}}}

WITH changes AS (
  {{{{ each_change_once({source}) }}}}
)

SELECT
  _id,
  _operation,
  _changed_at,
{columns}  _stamp,
  _change_id,
  _provenance,
  _document,
  _update_description,
  _document_before,
  _details
FROM changes
)";

// The first step keeps the parent's typed columns, which may have any name, out of scope.
constexpr std::string_view elements_sql = R"(
WITH parents AS (
  SELECT
    {keys},
{deleted_at}    {{{{ json_as_array({array}) }}}} AS elements
  FROM {{{{ ref('{parent}') }}}}
)

SELECT
  CONCAT({parent_key}, '/', CAST(element_offset AS STRING)) AS _key,
{own_keys}  element_offset AS _position,
{columns}{own_deleted_at}  _element
FROM parents
CROSS JOIN UNNEST(elements) AS _element WITH OFFSET AS element_offset
)";

Path or_value(const Path& path) { return path.empty() ? Path{"value"} : path; }

/// Lines of a SELECT, each with its comma.
std::string typed_columns(std::string_view root, std::span<const TypedPath> columns,
                          std::span<const std::string_view> reserved) {
  Names names(warehouse::longest_column_name, reserved);
  std::string lines;
  for (const auto& [path, type] : columns) {
    lines += fmt::format("  {{{{ json_as_{}({}) }}}} AS `{}`,\n", name_of(type),
                         jinja_string(warehouse::value_at(root, path)), names.give(or_value(path)));
  }
  return lines;
}

/// Writes the folder of one collection.
class Folder {
 public:
  Folder(const SinkConfig& sink, const Route& route, Names& names, Files& files)
      : sink_(sink),
        route_(route),
        names_(names),
        files_(files),
        name_(names.give({route.target})) {}

  void write(const Layout& inferred) {
    const auto& own = std::get<BigQuerySinkConfig>(sink_.type);
    yaml_ = fmt::format(source_yaml, "project"_a = yaml_string(own.project),
                        "dataset"_a = yaml_string(own.dataset), "name"_a = name_,
                        "table"_a = yaml_string(warehouse::changes_of(route_.target)));
    const std::string source = fmt::format("source('leafcutter', '{}_changes')", name_);
    const std::string columns = typed_columns(
        "_document",
        route_.columns.empty() ? inferred.columns : warehouse::typed_paths(route_.columns),
        warehouse::own_columns);
    const std::string latest = names_.give({name_, "latest"});
    add(name_, "The latest state, with a row for each document.", "_id",
        fmt::format(current_sql, "latest"_a = latest,
                    "select"_a = warehouse::select_from_latest(columns, sink_.deletes)));
    add(latest, "The changes that decide the latest state, gathered from new partitions.",
        "row_key", fmt::format(latest_sql, "source"_a = source));
    // It has no test, which would read every partition at each build.
    add(names_.give({name_, "history"}), "Every change, once. _stamp orders those of one _id.", "",
        fmt::format(history_sql, "source"_a = source, "columns"_a = columns));
    for (const Layout& array : inferred.arrays) add_elements(array, name_, {name_});
    files_[fmt::format("models/{0}/{0}.yml", name_)] = yaml_;
  }

 private:
  void add_elements(const Layout& array, const std::string& parent, Path path) {
    const bool is_nested = parent != name_;
    const bool is_soft = sink_.deletes == Deletes::soft;
    for (std::string& part : or_value(array.path)) path.push_back(std::move(part));
    const std::string name = names_.give(path);
    const std::string value = warehouse::value_at(is_nested ? "_element" : "_document", array.path);
    add(name, fmt::format("A row for each element of an array in {}.", parent), "_key",
        fmt::format(
            elements_sql, "parent"_a = parent, "array"_a = jinja_string(value),
            "keys"_a = is_nested ? "_key AS _parent_key,\n    _document_id" : "_id AS _document_id",
            "parent_key"_a = is_nested ? "_parent_key" : "_document_id",
            "own_keys"_a = is_nested ? "  _parent_key,\n  _document_id,\n" : "  _document_id,\n",
            "columns"_a = typed_columns("_element", array.columns, own_columns_of_elements),
            "deleted_at"_a = is_soft ? "    deleted_at,\n" : "",
            "own_deleted_at"_a = is_soft ? "  deleted_at,\n" : ""));
    for (const Layout& inner : array.arrays) add_elements(inner, name, path);
  }

  void add(const std::string& model, std::string_view description, std::string_view key,
           std::string sql) {
    files_[fmt::format("models/{}/{}.sql", name_, model)] = std::move(sql);
    yaml_ += fmt::format("  - name: \"{}\"\n    description: {}\n", model, description);
    if (key.empty()) return;
    yaml_ += fmt::format("    columns:\n      - name: {}\n        data_tests: [unique, not_null]\n",
                         key);
  }

  const SinkConfig& sink_;
  const Route& route_;
  Names& names_;
  Files& files_;
  std::string name_;
  std::string yaml_;
};

}  // namespace

Files model_files(const SinkConfig& sink, std::span<const Subject> subjects) {
  // In a query, a table's name would hide its column of that name.
  Names names(longest_model_name, warehouse::own_columns);
  Files files;
  for (const auto& [route, layout] : subjects) Folder(sink, route, names, files).write(layout);
  return files;
}

}  // namespace leafcutter::dbt
