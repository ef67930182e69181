#include "engine/survey.h"

#include <fmt/format.h>

#include "base/log.h"
#include "engine/ledger.h"
#include "rules/guards.h"

namespace leafcutter {
namespace {

Result<std::map<Namespace, Collection>> watchable(const Config& config,
                                                  std::vector<Collection> listed) {
  std::map<Namespace, Collection> collections;
  for (Collection& collection : listed) {
    const Namespace name = collection.name;
    if (!collection.uuid.empty()) {
      collections.emplace(name, std::move(collection));
      continue;
    }
    for (const CollectionRules& entry : config.collections) {
      if (entry.pattern.parts != name) continue;
      return bad_input(fmt::format("{}: {} is a view or a time series, which MongoDB cannot watch",
                                   entry.location.text(), name.text()),
                       "remove it from the file, or name the collection that the view is on");
    }
    log::info("skipping {}: a view or a time series cannot be watched", name.text());
  }
  return collections;
}

Result<SinkSurvey> survey_sink(const Wiring& wiring, const Persistence& persist, std::size_t sink,
                               const Deployment& deployment) {
  const SinkConfig& settings = wiring.config.sinks[sink];
  LC_ASSIGN(auto stored,
            persist("state store", [&] { return load_checkpoint(wiring.store, settings); }));
  if (stored && stored->deployment != deployment.id) {
    return halt(
        fmt::format("the state in {} belongs to another deployment ({}) than this source ({})",
                    wiring.config.state.shown(), stored->deployment, deployment.id),
        R"(correct source.uri, or give this pipeline a "state" of its own)");
  }
  Owner owner{wiring.config.name, deployment.id};
  for (const CollectionRules& entry : wiring.config.collections)
    owner.watched.push_back(entry.pattern);
  LC_ASSIGN(SinkFacts facts,
            persist(subject_of(settings), [&] { return wiring.sinks[sink]->connect(owner); }));
  const bool is_in_store = stored.has_value();
  if (facts.checkpoint) {
    LC_ASSIGN(auto own, decode_checkpoint(*facts.checkpoint));
    // One from another deployment is other data, which the marks will refuse.
    if (own && own->deployment == deployment.id) stored = std::move(own);
  }
  SinkSurvey found{std::move(facts), std::move(stored), is_in_store};
  // A collection may have been dropped while the state was gone or the file left it out.
  if (!found.checkpoint || found.checkpoint->scope != scope_of(wiring.config, settings)) {
    LC_ASSIGN(found.marked,
              persist(subject_of(settings), [&] { return wiring.sinks[sink]->marked(); }));
    std::erase_if(found.marked, [&](const MarkedSource& marked) {
      return found.checkpoint && found.checkpoint->collections.contains(marked.name);
    });
  }
  return found;
}

/// All that any sink knows of renames, and those that the stream has not shown yet.
Lineage gather_lineage(const Survey& found) {
  std::map<std::string_view, const Namespace*> names_now;
  for (const auto& [name, collection] : found.collections) names_now[collection.uuid] = &name;
  Lineage lineage;
  for (const SinkSurvey& sink : found.sinks) {
    for (const auto& [name, former, uuid] : sink.marked) {
      extend_lineage(lineage, uuid, former);
      // On a cluster, another UUID may be the same collection after a resharding.
      const std::string now = found.uuid_of(name);
      if (found.deployment.sharded && !now.empty()) extend_lineage(lineage, now, former);
    }
    if (!sink.checkpoint) continue;
    for (const auto& [uuid, names] : sink.checkpoint->lineage) extend_lineage(lineage, uuid, names);
    for (const auto& [name, state] : sink.checkpoint->collections) {
      const auto now = names_now.find(state.uuid);
      if (!state.uuid.empty() && (now == names_now.end() || *now->second != name)) {
        extend_lineage(lineage, state.uuid, {&name, 1});
      }
    }
  }
  return lineage;
}

Result<> check_rules(const Wiring& wiring, const Persistence& persist, const Survey& found) {
  // A pattern that has matched before is no typo, though its collection may have been dropped.
  std::vector<Namespace> names;
  names.reserve(found.collections.size());
  for (const auto& [name, collection] : found.collections) names.push_back(name);
  for (const SinkSurvey& sink : found.sinks) {
    for (const MarkedSource& marked : sink.marked) names.push_back(marked.name);
    if (!sink.checkpoint) continue;
    for (const auto& [name, state] : sink.checkpoint->collections) names.push_back(name);
  }
  for (const auto& [uuid, former] : found.lineage)
    names.insert(names.end(), former.begin(), former.end());
  LC_TRY(check_patterns(wiring.config, names));

  for (const auto& [name, collection] : found.collections) {
    if (!needs_sample(wiring.config, name)) continue;
    LC_ASSIGN(const Documents sample,
              persist(source_subject, [&] { return wiring.source.sample(name); }));
    LC_TRY(check_paths(wiring.config, name, sample.documents));
  }
  return {};
}

}  // namespace

std::string scope_of(const Config& config, const SinkConfig& sink) {
  std::string scope;
  for (const auto* entries : {&config.collections, &sink.collections}) {
    for (const CollectionRules& entry : *entries) scope += entry.pattern.parts.text() + '\n';
    scope += '\n';
  }
  return scope;
}

Result<std::optional<Checkpoint>> load_checkpoint(Store& store, const SinkConfig& sink) {
  LC_ASSIGN(const std::vector<Record> records, store.load(sink.name));
  return decode_checkpoint(records);
}

Result<Survey> survey(const Wiring& wiring, const Persistence& persist) {
  Source& source = wiring.source;
  Survey found;
  LC_ASSIGN(found.deployment, persist(source_subject, [&] { return source.identify(); }));
  LC_ASSIGN(found.time, persist(source_subject, [&] { return source.now(); }));
  LC_ASSIGN(auto listed, persist(source_subject, [&] { return source.collections(); }));
  LC_ASSIGN(found.collections, watchable(wiring.config, std::move(listed)));
  for (std::size_t sink = 0; sink < wiring.sinks.size(); ++sink) {
    LC_ASSIGN(found.sinks.emplace_back(), survey_sink(wiring, persist, sink, found.deployment));
  }
  found.lineage = gather_lineage(found);
  LC_TRY(check_rules(wiring, persist, found));
  return found;
}

}  // namespace leafcutter
