#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"

namespace leafcutter::cli {

/// Prints rows in aligned columns; the first is the heading.
void print_table(const std::vector<std::vector<std::string>>& rows);

[[nodiscard]] std::string json_string(std::string_view text);

/// Prints the items of a JSON array as they come, one to a line.
class JsonList {
 public:
  /// Prints `opening` before the first item.
  explicit JsonList(std::string opening = "[") : opening_(std::move(opening)) {}

  void add(std::string_view item);
  void close();

 private:
  std::string opening_;
  bool is_empty_ = true;
};

/// Prints the error that ends a command.
[[nodiscard]] Exit report(const Error& error);

}  // namespace leafcutter::cli
