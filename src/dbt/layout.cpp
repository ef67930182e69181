#include "dbt/layout.h"

#include <algorithm>
#include <utility>

namespace leafcutter::dbt {

std::string_view name_of(ColumnType type) {
  constexpr std::array names{"string", "integer", "number", "boolean", "timestamp", "json"};
  return names.at(std::to_underlying(type));
}

ColumnType wider(ColumnType left, ColumnType right) {
  using enum ColumnType;
  const auto are = [&](ColumnType one, ColumnType other) {
    return std::minmax(left, right) == std::minmax(one, other);
  };
  if (left == right) return left;
  if (are(integer, number)) return number;
  return are(timestamp, string) ? string : json;
}

void extend(Layout& known, const Layout& found) {
  for (const TypedPath& column : found.columns) {
    const auto same = std::ranges::find(known.columns, column.path, &TypedPath::path);
    if (same != known.columns.end()) {
      same->type = wider(same->type, column.type);
    } else if (known.columns.size() < most_columns) {
      known.columns.push_back(column);
    }
  }
  for (const Layout& array : found.arrays) {
    const auto same = std::ranges::find(known.arrays, array.path, &Layout::path);
    if (same != known.arrays.end()) {
      extend(*same, array);
    } else if (known.arrays.size() < most_arrays) {
      known.arrays.push_back(array);
    }
  }
}

}  // namespace leafcutter::dbt
