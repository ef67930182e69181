#include "sinks/bigquery/mark.h"

#include <fmt/format.h>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/stored_source.h"

namespace leafcutter::bigquery {
namespace {

/// Of the mark, and of the table's columns.
constexpr std::int32_t format_version = 1;
constexpr std::string_view prefix = "leafcutter:";

/// Without the line break. Empty, and at the end, if there is none.
std::string_view line_in(std::string_view description) {
  const std::size_t start = std::min(description.find("leafcutter:{"), description.size());
  return description.substr(start, description.find('\n', start) - start);
}

}  // namespace

Result<std::optional<Mark>> Mark::read(std::string_view description, std::string_view table) {
  const std::string_view line = line_in(description);
  const auto stored = bson::from_plain_json(line.substr(std::min(prefix.size(), line.size())));
  if (!stored) return std::nullopt;
  if ((*stored)["format"].as_integer() > format_version) {
    return halt(fmt::format("{} was written by a newer Leafcutter", table), "upgrade this one");
  }
  return Mark{.pipeline = std::string((*stored)["pipeline"].as_string()),
              .deployment = std::string((*stored)["deployment"].as_string()),
              .source = read_source(stored->view()),
              .roster = Roster::read((*stored)["roster"]),
              .keys = bson::key_type_named((*stored)["key_type"].as_string())};
}

std::string Mark::put_into(std::string_view description) const {
  bson::Builder out;
  out.int32("format", format_version).text("pipeline", pipeline).text("deployment", deployment);
  write_source(source, out);
  if (!roster.holdings().empty()) out.document("roster", roster.stored().view());
  if (keys != bson::KeyType::none) out.text("key_type", bson::key_type_name(keys));
  const std::string_view old = line_in(description);
  const std::string_view before(description.begin(), old.begin());
  const bool needs_gap = old.empty() && !before.empty();
  return fmt::format("{}{}{}{}{}", before, needs_gap ? "\n\n" : "", prefix,
                     bson::to_plain_json(out.finish().view().as_value()),
                     std::string_view(old.end(), description.end()));
}

}  // namespace leafcutter::bigquery
