#include "cli/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/json.h"

namespace leafcutter::cli {

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at)
      line += fmt::format("{:<{}}  ", row[at], widths[at]);
    fmt::println("{}", printable(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
}

std::string json_string(std::string_view text) {
  return bson::to_plain_json(bson::Builder().text("", text).finish()[""]);
}

void JsonList::add(std::string_view item) {
  fmt::print("{}\n  {}", std::exchange(is_empty_, false) ? opening_ : ",", item);
}

void JsonList::close() { fmt::print("{}]", is_empty_ ? opening_ : "\n"); }

Exit report(const Error& error) {
  if (error.cause != Cause::bad_input) {
    log::error("{}", error.text());
    return Exit::failed;
  }
  fmt::println(stderr, "{}", printable(error.text()));
  return Exit::bad_input;
}

}  // namespace leafcutter::cli
