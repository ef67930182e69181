#include "dbt/subjects.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "dbt/inference.h"
#include "engine/ledger.h"
#include "engine/lookup.h"
#include "engine/survey.h"

namespace leafcutter::dbt {
namespace {

/// Each with its former names.
using Collections = std::map<Namespace, std::span<const Namespace>>;

Result<std::vector<Subject>> subjects_among(const Config& config, const SinkConfig& sink,
                                            Collections collections,
                                            std::span<const Finding> earlier) {
  for (const Finding& finding : earlier) collections.try_emplace(finding.collection);
  std::vector<Subject> subjects;
  for (const auto& [name, former] : collections) {
    if (!takes(config, sink, name)) continue;
    LC_ASSIGN(subjects.emplace_back().route, make_route(config, sink, name, former));
  }
  if (!subjects.empty()) return subjects;
  return halt("the source has no collection that sink " + sink.name + " takes",
              "correct \"collections\", or wait until there is one");
}

Result<Layout> sample_layout(Source& source, const Read& read, const Route& route) {
  LC_ASSIGN(const Documents sample, source.sample(read.name));
  std::set<std::string_view> seen;
  std::vector<bson::Value> ids;
  for (const bson::Document document : sample.documents) {
    const bson::Value id = document["_id"];
    if (id && seen.insert(id.bytes).second) ids.push_back(id);
  }
  // Also without stages: only a read by UUID is sure to be of the collection that the rules are
  // for.
  LC_ASSIGN(const Answers answers, look_up(source, read, route.stages.view(), ids));
  std::vector<bson::OwnedDocument> documents;
  for (const Answer& answer : answers.each) {
    if (answer.presence != Presence::found) continue;
    std::string ruled;
    route.fields.apply(answer.document, ruled);
    documents.emplace_back(std::move(ruled));
  }
  if (documents.empty()) {
    log::warning("{} has no sampled document to infer columns from", read.name.text());
  }
  return infer_layout(documents);
}

}  // namespace

Result<std::vector<Subject>> sample_subjects(const Wiring& wiring, const SinkConfig& sink,
                                             std::span<const Finding> earlier) {
  const Persistence persist{wiring.scheduler, wiring.patience};
  LC_ASSIGN(const Survey found, survey(wiring, persist));
  Wiring without_sinks = wiring;
  without_sinks.open_sink = [](std::size_t /*sink*/) { return halt("no sink is asked"); };
  LC_TRY(check_file(without_sinks, persist, found));
  Collections collections;
  for (const auto& [name, collection] : found.collections) {
    collections[name] = former_names(found.lineage, collection.uuid);
  }
  LC_ASSIGN(auto subjects, subjects_among(wiring.config, sink, std::move(collections), earlier));
  for (Subject& subject : subjects) {
    const Read read{subject.route.source, found.uuid_of(subject.route.source), found.time};
    if (read.uuid.empty()) continue;
    LC_ASSIGN(subject.layout, persist(source_subject, [&] {
                return sample_layout(wiring.source, read, subject.route);
              }));
  }
  return subjects;
}

Result<std::vector<Subject>> subjects_of_topics(const Config& config, const SinkConfig& sink,
                                                std::span<const Topic> topics,
                                                std::span<const Finding> earlier) {
  Collections collections;
  for (const Topic& topic : topics) {
    if (topic.mark) collections[topic.mark->collection] = topic.mark->former_names;
  }
  LC_ASSIGN(auto subjects, subjects_among(config, sink, std::move(collections), earlier));
  for (const Subject& subject : subjects) {
    if (!subject.route.columns.empty()) continue;
    log::warning(R"(a worker's source is not sampled: give {} "columns" to have it typed)",
                 subject.route.source.text());
  }
  return subjects;
}

}  // namespace leafcutter::dbt
