#include "engine/survey.h"

#include <fmt/format.h>

#include "base/log.h"
#include "engine/handover.h"
#include "engine/ledger.h"
#include "rules/guards.h"

namespace leafcutter {
namespace {

void gather_lineage(const Survey& found, const Checkpoint& checkpoint, Lineage& lineage) {
  std::map<std::string_view, const Namespace*> names_now;
  for (const auto& [name, collection] : found.collections) names_now[collection.uuid] = &name;
  for (const auto& [uuid, names] : checkpoint.lineage) extend_lineage(lineage, uuid, names);
  for (const auto& [name, state] : checkpoint.collections) {
    const auto now = names_now.find(state.uuid);
    if (!state.uuid.empty() && (now == names_now.end() || *now->second != name)) {
      extend_lineage(lineage, state.uuid, {&name, 1});
    }
  }
}

void gather_lineage(const Survey& found, const MarkedSource& marked, Lineage& lineage) {
  extend_lineage(lineage, marked.uuid, marked.former_names);
  // On a cluster, another UUID may be the same collection after a resharding.
  const std::string now = found.uuid_of(marked.name);
  if (found.deployment.sharded && !now.empty()) extend_lineage(lineage, now, marked.former_names);
}

void add_names(const std::optional<Checkpoint>& checkpoint, const Lineage& lineage,
               std::vector<Namespace>& names) {
  for (const auto& [uuid, former] : lineage)
    names.insert(names.end(), former.begin(), former.end());
  if (!checkpoint) return;
  for (const auto& [name, state] : checkpoint->collections) names.push_back(name);
}

/// A pattern that has matched before is no typo, though its collection may have been dropped.
Result<> check_patterns_ever_matched(const Wiring& wiring, const Survey& found) {
  std::vector<Namespace> names;
  names.reserve(found.collections.size());
  for (const auto& [name, collection] : found.collections) names.push_back(name);
  add_names(std::nullopt, found.lineage, names);
  for (const std::optional<Checkpoint>& stored : found.stored) add_names(stored, {}, names);

  Result<> verdict = check_patterns(wiring.config, names);
  // Only the sinks remember it if the state is gone. One that does not answer cannot vouch for it.
  for (std::size_t index = 0; !verdict && index < found.stored.size(); ++index) {
    if (!wiring.config.sinks[index].has_marks()) continue;
    const auto held = wiring.open_sink(index).and_then([&](const std::unique_ptr<Sink>& sink) {
      return survey_sink(wiring.config, found, index, *sink);
    });
    if (!held) continue;
    for (const MarkedSource& marked : held->marked) names.push_back(marked.name);
    add_names(held->checkpoint, held->lineage, names);
    verdict = check_patterns(wiring.config, names);
  }
  return verdict;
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
  // Before the time is taken, since a sink that is running moves its checkpoint on.
  for (const SinkConfig& sink : wiring.config.sinks) {
    LC_ASSIGN(auto stored,
              persist(store_subject, [&] { return load_checkpoint(wiring.store, sink); }));
    if (stored && stored->deployment != found.deployment.id) {
      return halt(
          fmt::format("the state in {} belongs to another deployment ({}) than this source ({})",
                      wiring.config.state.shown(), stored->deployment, found.deployment.id),
          R"(correct source.uri, or give this pipeline a "state" of its own)");
    }
    found.stored.push_back(std::move(stored));
  }
  LC_ASSIGN(found.time, persist(source_subject, [&] { return source.now(); }));
  LC_ASSIGN(auto listed, persist(source_subject, [&] { return source.collections(); }));
  for (Collection& collection : listed) {
    Namespace name = collection.name;
    if (collection.uuid.empty()) {
      found.views.push_back(std::move(name));
    } else {
      found.collections.emplace(std::move(name), std::move(collection));
    }
  }
  for (const std::optional<Checkpoint>& stored : found.stored) {
    if (stored) gather_lineage(found, *stored, found.lineage);
  }
  return found;
}

Owner owner_of(const Config& config, const Deployment& deployment) {
  Owner owner{config.name, deployment.id};
  for (const CollectionRules& entry : config.collections) owner.watched.push_back(entry.pattern);
  owner.holder = owner.book = config.partition.label();
  return owner;
}

Result<SinkSurvey> survey_sink(const Config& config, const Survey& found, std::size_t index,
                               Sink& sink) {
  LC_ASSIGN(SinkFacts facts, sink.connect(owner_of(config, found.deployment)));
  return survey_sink(config, found, index, sink, std::move(facts));
}

Result<SinkSurvey> survey_sink(const Config& config, const Survey& found, std::size_t index,
                               Sink& sink, SinkFacts facts) {
  SinkSurvey held{.facts = std::move(facts), .lineage = found.lineage};
  const std::optional<Checkpoint>& stored = found.stored[index];
  held.is_in_store = stored && !stored->is_provisional;
  if (held.is_in_store) held.checkpoint = stored;
  // After a handover, what the sink holds is from an earlier time with this number of partitions.
  if (held.facts.checkpoint && !(stored && is_handed_over(*stored))) {
    LC_ASSIGN(auto own, decode_checkpoint(*held.facts.checkpoint));
    // One from another deployment is other data, which the marks will refuse.
    if (own && own->deployment == found.deployment.id) {
      gather_lineage(found, *own, held.lineage);
      held.checkpoint = std::move(own);
    }
  }
  // A collection may have been dropped while the state was gone or the file left it out.
  if (!held.checkpoint || held.checkpoint->scope != scope_of(config, config.sinks[index])) {
    LC_ASSIGN(held.marked, sink.marked());
    std::erase_if(held.marked, [&](const MarkedSource& marked) {
      return held.checkpoint && held.checkpoint->collections.contains(marked.name);
    });
    for (const MarkedSource& marked : held.marked) gather_lineage(found, marked, held.lineage);
  }
  return held;
}

Result<> check_file(const Wiring& wiring, const Persistence& persist, const Survey& found) {
  for (const Namespace& name : found.views) {
    for (const CollectionRules& entry : wiring.config.collections) {
      if (entry.pattern.parts != name) continue;
      return entry.location.refuse(
          name.text() + " is a view or a time series, which MongoDB cannot watch",
          "remove it from the file, or name the collection that the view is on");
    }
    log::info("skipping {}: a view or a time series cannot be watched", name.text());
  }
  LC_TRY(check_patterns_ever_matched(wiring, found));
  for (const auto& [name, collection] : found.collections) {
    if (!needs_sample(wiring.config, name)) continue;
    LC_ASSIGN(const Documents sample,
              persist(source_subject, [&] { return wiring.source.sample(name); }));
    LC_TRY(check_paths(wiring.config, name, sample.documents));
  }
  return {};
}

}  // namespace leafcutter
