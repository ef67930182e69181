#include "dbt/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace leafcutter::dbt {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Layout& layout) {
  Json json{{"path", layout.path}, {"columns", Json::array()}, {"arrays", Json::array()}};
  for (const TypedPath& column : layout.columns) {
    json["columns"].push_back({{"path", column.path}, {"type", name_of(column.type)}});
  }
  for (const Layout& array : layout.arrays) json["arrays"].push_back(to_json(array));
  return json;
}

Layout layout_of(const Json& json, std::size_t depth) {
  Layout layout{.path = json.at("path").get<Path>()};
  for (const Json& column : json.at("columns")) {
    TypedPath& typed = layout.columns.emplace_back(column.at("path").get<Path>());
    for (const ColumnType type : column_types) {
      if (column.at("type").get<std::string>() == name_of(type)) typed.type = type;
    }
  }
  if (depth == deepest_array) return layout;
  for (const Json& array : json.at("arrays")) layout.arrays.push_back(layout_of(array, depth + 1));
  return layout;
}

}  // namespace

std::string write_findings(std::span<const Subject> subjects) {
  Json all = Json::array();
  for (const auto& [route, layout] : subjects) {
    all.push_back({{"database", route.source.database},
                   {"collection", route.source.collection},
                   {"rules", route.fingerprint},
                   {"layout", to_json(layout)}});
  }
  return "// The fields that samples have shown so far. Delete this file to infer them afresh.\n" +
         all.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Result<std::vector<Finding>> read_findings(std::string_view text) try {
  std::vector<Finding> findings;
  for (const Json& each : Json::parse(text, nullptr, true, /*ignore_comments=*/true)) {
    findings.push_back(
        {{each.at("database").get<std::string>(), each.at("collection").get<std::string>()},
         each.at("rules").get<std::string>(),
         layout_of(each.at("layout"), 0)});
  }
  return findings;
} catch (const Json::exception&) {
  return halt(fmt::format("{} is damaged", findings_file),
              "restore it, or delete it to infer the columns afresh");
}

void recall(std::span<const Finding> earlier, std::vector<Subject>& subjects) {
  const auto finding_on = [&](const Subject& subject) {
    return std::ranges::find(earlier, subject.route.source, &Finding::collection);
  };
  std::ranges::stable_sort(subjects, {}, finding_on);
  for (Subject& subject : subjects) {
    const auto finding = finding_on(subject);
    if (finding == earlier.end() || finding->rules != subject.route.fingerprint) continue;
    const Layout found = std::exchange(subject.layout, finding->layout);
    extend(subject.layout, found);
  }
}

}  // namespace leafcutter::dbt
