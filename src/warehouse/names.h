#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace leafcutter::warehouse {

/// Names of fields, from the outermost in. Each may be any text.
using Path = std::vector<std::string>;

inline constexpr std::size_t longest_column_name = 300;

/// Gives out names that BigQuery, dbt and a file system all take, and that differ by more than
/// case.
///
/// A path's parts are joined by `__`. A name from which the path could not be read back ends in a
/// digest of the path. So no name depends on the others, except that of two paths that differ only
/// in case the second gets the digest.
class Names {
 public:
  Names(std::size_t longest, std::span<const std::string_view> reserved);

  [[nodiscard]] std::string give(const Path& path);

 private:
  [[nodiscard]] bool take(std::string_view name);

  std::size_t longest_;
  std::set<std::string> taken_;  ///< In lower case.
};

}  // namespace leafcutter::warehouse
