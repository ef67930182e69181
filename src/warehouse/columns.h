#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/collection_rules.h"
#include "warehouse/names.h"

/// Typed columns over plain JSON.
namespace leafcutter::warehouse {

/// Those beside the typed columns of a document, in the view or in a dbt model. They are kept free
/// in all of them, so that a path has one name everywhere.
inline constexpr auto own_columns = std::to_array<std::string_view>(
    {"_id", "deleted_at", "_changed_at", "_document", "_operation", "_change_id", "_stamp",
     "_provenance", "_update_description", "_document_before", "_details"});

struct TypedPath {
  Path path;
  ColumnType type = ColumnType::json;

  bool operator==(const TypedPath&) const = default;
};

[[nodiscard]] std::vector<TypedPath> typed_paths(std::span<const Column> columns);

/// A field's name as plain JSON has it, which is valid UTF-8.
[[nodiscard]] std::string plain_name(std::string_view name);

/// SQL for the JSON at `path` below the JSON `root`.
[[nodiscard]] std::string value_at(std::string_view root, const Path& path);

/// SQL that shows the JSON `value` as `type`. It gives NULL for another type, and never fails.
[[nodiscard]] std::string shown_as(ColumnType type, std::string_view value);

/// SQL for the JSON `value` as an array of JSON; NULL if it is no array.
[[nodiscard]] std::string elements_of(std::string_view value);

}  // namespace leafcutter::warehouse
