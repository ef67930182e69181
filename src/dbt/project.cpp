#include "dbt/project.h"

#include <fmt/format.h>

#include "dbt/macros.h"
#include "dbt/models.h"
#include "dbt/quoting.h"

namespace leafcutter::dbt {
namespace {

constexpr std::string_view project_yaml = R"(
name: leafcutter
profile: leafcutter
require-dbt-version: ">=1.10.5"

flags:
  send_anonymous_usage_stats: false

vars:
  # An incremental run reads from so long before the newest row that it has, to catch late rows.
  lookback_hours: 3

models:
  leafcutter:
    +materialized: table
)";

std::string profiles_yaml(const BigQuerySinkConfig& sink) {
  std::string text = "\nleafcutter:\n  target: default\n  outputs:\n    default:\n";
  const auto set = [&](std::string_view key, std::string_view value) {
    text += fmt::format("      {}: {}\n", key, value);
  };
  set("type", "bigquery");
  set("project", yaml_string(sink.project));
  // In the sink's own dataset, a model would replace the view of its name.
  set("dataset", yaml_string(sink.dataset + "_dbt"));
  if (!sink.location.empty()) set("location", yaml_string(sink.location));
  set("threads", "4");
  if (sink.endpoint) {
    set("api_endpoint", yaml_string("http://" + sink.endpoint->rest));
    set("method", "oauth-secrets");
    set("token", "unused");
  } else if (!sink.credentials.empty()) {
    set("method", "service-account");
    set("keyfile", yaml_string(sink.credentials.string()));
  } else {
    set("method", "oauth");
  }
  return text;
}

Result<> check_targets(const SinkConfig& sink, std::span<const Subject> subjects) {
  std::map<std::string_view, const Namespace*> sources;
  for (const Subject& subject : subjects) {
    const Route& route = subject.route;
    const auto [other, is_new] = sources.emplace(route.target, &route.source);
    if (is_new) continue;
    return sink.location.refuse(
        fmt::format("{} and {} both have the target {}", other->second->text(), route.source.text(),
                    route.target),
        "give the sink a target such as {db}_{collection}");
  }
  return {};
}

}  // namespace

Result<Files> project_files(const SinkConfig& sink, std::span<const Subject> subjects) {
  LC_TRY(check_targets(sink, subjects));
  Files files{{"dbt_project.yml", std::string(project_yaml)},
              {"profiles.yml", profiles_yaml(std::get<BigQuerySinkConfig>(sink.type))},
              {".gitignore", "target/\nlogs/\ndbt_packages/\n"},
              {std::string(findings_file), write_findings(subjects)}};
  files.merge(macro_files());
  files.merge(model_files(sink, subjects));
  return files;
}

}  // namespace leafcutter::dbt
