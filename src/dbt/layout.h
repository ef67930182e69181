#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "warehouse/columns.h"

/// The dbt project over a BigQuery sink, as text. docs/dbt.md describes it.
namespace leafcutter::dbt {

using warehouse::Path;
using warehouse::TypedPath;

/// A sample gives no more than these. The rest stays in the JSON.
inline constexpr std::size_t most_columns = 300;  ///< Of one model.
inline constexpr std::size_t most_arrays = 25;    ///< Directly below one model.
inline constexpr std::size_t longest_path = 5;
inline constexpr std::size_t deepest_array = 3;

/// The columns of one model, and the models below it.
struct Layout {
  /// Of its array, within a row of the model above. Here and in `columns`, an empty path is an
  /// array's element itself.
  Path path;
  std::vector<TypedPath> columns;
  std::vector<Layout> arrays;

  bool operator==(const Layout&) const = default;
};

inline constexpr std::array column_types{ColumnType::string,    ColumnType::integer,
                                         ColumnType::number,    ColumnType::boolean,
                                         ColumnType::timestamp, ColumnType::json};

/// As in `columns`.
[[nodiscard]] std::string_view name_of(ColumnType type);

/// The narrowest type that shows the values of both.
[[nodiscard]] ColumnType wider(ColumnType left, ColumnType right);

/// Adds what a later sample has found. What was known keeps its place, and so its name.
void extend(Layout& known, const Layout& found);

}  // namespace leafcutter::dbt
