#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "cli/project_folder.h"
#include "cli/worker_ports.h"
#include "dbt/project.h"
#include "dbt/subjects.h"

namespace leafcutter::cli {
namespace {

Result<SinkConfig> choose_sink(const Config& config, const Selection& selection) {
  LC_ASSIGN(auto sinks, selection.sinks_of(config));
  std::erase_if(sinks, [](const SinkConfig* sink) {
    return !std::holds_alternative<BigQuerySinkConfig>(sink->type);
  });
  if (sinks.empty()) {
    return bad_input(selection.sink.empty() ? "the file has no sink of type bigquery"
                                            : "sink " + selection.sink + " is not of type bigquery",
                     "a dbt project is built on one; see examples/bigquery.yaml");
  }
  if (sinks.size() > 1) {
    std::vector<std::string> names;
    names.reserve(sinks.size());
    for (const SinkConfig* sink : sinks) names.push_back(sink->name);
    return bad_input(fmt::format("the file has several BigQuery sinks: {}", fmt::join(names, ", ")),
                     "choose one with --sink");
  }
  SinkConfig sink = *sinks.front();
  // dbt runs in another folder.
  std::filesystem::path& key = std::get<BigQuerySinkConfig>(sink.type).credentials;
  if (!key.empty()) key = std::filesystem::absolute(key).lexically_normal();
  return sink;
}

Result<std::vector<dbt::Subject>> find_subjects(const Config& config, const SinkConfig& sink,
                                                std::span<const dbt::Finding> earlier) {
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_commands};
  if (config.source.kafka) {
    LC_ASSIGN(const auto topics, open_topics(config));
    LC_ASSIGN(const auto listed, persist(source_subject, [&] { return topics->list(); }));
    return dbt::subjects_of_topics(config, sink, listed, earlier);
  }
  // The state knows the former names of collections, and any partition's will do.
  LC_ASSIGN(const std::vector<Config> partitions, chosen_partitions(config));
  LC_ASSIGN(const auto store, open_store(partitions.front()));
  const Config whole = in_partition(config, Partition());
  LC_ASSIGN(const auto source, open_source(whole, persist));
  return dbt::sample_subjects(wire(whole, *source, *store, clock, patience_of_commands), sink,
                              earlier);
}

}  // namespace

Result<Exit> write_dbt_project(const Config& config, const Selection& selection,
                               const std::string& folder) {
  if (folder.empty()) return bad_input("dbt needs the name of a folder", "write it like analytics");
  LC_ASSIGN(const SinkConfig sink, choose_sink(config, selection));
  LC_ASSIGN(dbt::Files present, read_project(folder));
  // A later format is refused before anything of it is interpreted.
  LC_TRY(dbt::plan_files({}, present));
  std::vector<dbt::Finding> earlier;
  if (const auto file = present.find(std::string(dbt::findings_file)); file != present.end()) {
    LC_ASSIGN(earlier, dbt::read_findings(file->second));
  }
  LC_ASSIGN(auto subjects, find_subjects(config, sink, earlier));
  dbt::recall(earlier, subjects);
  LC_ASSIGN(const dbt::Files wanted, dbt::project_files(sink, subjects));
  // Sampling takes a while, in which a file may have been edited.
  LC_ASSIGN(present, read_project(folder));
  LC_ASSIGN(const auto steps, dbt::plan_files(wanted, present));
  LC_TRY(update_project(folder, steps));
  return Exit::done;
}

}  // namespace leafcutter::cli
