#include "worker/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "rules/guards.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;
using bson::JsonForm;

std::string writer_of(const Topic& topic) {
  return fmt::format("sink {} of pipeline {}", topic.mark->sink, topic.mark->pipeline);
}

/// Plain JSON has one form for all whole numbers, so a sink that holds it misses nothing in the
/// forms that blur only those.
bool keeps_types_of(JsonForm form, const SinkConfig& sink) {
  if (form == JsonForm::canonical) return true;
  if (form != JsonForm::relaxed && form != JsonForm::legacy) return false;
  if (std::holds_alternative<MongoSinkConfig>(sink.type)) return false;
  return sink.role != Role::log || sink.log.json == form || sink.log.json == JsonForm::plain;
}

Result<> check_form(const Location& location, const Topic& topic, const SinkConfig& sink) {
  const LogConfig& log = topic.mark->log;
  const std::string anew =
      fmt::format("in {}, and give it a new topic or delete this one", writer_of(topic));
  if (!log.tombstones) {
    return location.refuse(
        fmt::format("topic {} has no tombstones, so it cannot rebuild a sink", topic.name),
        "set tombstones: true " + anew);
  }
  if (!keeps_types_of(log.json, sink)) {
    constexpr std::array forms{"plain", "relaxed", "canonical", "legacy", "simplified"};
    return location.refuse(
        fmt::format("topic {} has json: {}, which loses types that sink {} keeps", topic.name,
                    forms.at(std::to_underlying(log.json)), sink.name),
        "set json: canonical " + anew);
  }
  if (topic.is_compacted) return {};
  return location.refuse(
      fmt::format("topic {} drops records by age or size, so it cannot rebuild a sink", topic.name),
      fmt::format("set its cleanup.policy to compact, and resync {}", writer_of(topic)));
}

Result<> check_company(const Location& location, const Topic& topic,
                       std::span<const Topic> others) {
  for (const Topic& other : others) {
    const bool is_same = other.mark->collection == topic.mark->collection;
    if (!is_same && other.mark->deployment == topic.mark->deployment) continue;
    return location.refuse(fmt::format("topics {} and {} {}", other.name, topic.name,
                                       is_same ? "both hold " + topic.mark->collection.text()
                                               : "come from different deployments"),
                           "narrow \"topics\", and give the other a file of its own");
  }
  return {};
}

/// The near-miss guard of the rules, on the topic's first documents.
Result<> check_sample(const Wiring& wiring, const Topic& topic) {
  const Config& config = wiring.config;
  const auto takes_it = [&](const SinkConfig& sink) {
    return takes(config, sink, topic.mark->collection);
  };
  const auto sink = std::ranges::find_if(config.sinks, takes_it);
  if (sink == config.sinks.end() || !needs_sample(config, topic.mark->collection)) return {};
  LC_ASSIGN(Offsets parts, wiring.topics.ends({&topic, 1}));
  for (auto& [part, offset] : parts) offset = 0;
  LC_ASSIGN(const auto cursor, wiring.topics.open(parts));
  std::vector<bson::OwnedDocument> events;
  for (int reads = 0; !parts.empty() && events.size() < 1000 && reads < 50; ++reads) {
    LC_ASSIGN(const Fetched fetched, cursor->read(mebibyte / 4, 200ms));
    for (const auto& [part, offset] : fetched.ends) parts.erase(part);
    for (const Message& message : fetched.messages) {
      std::string event;
      if (message.record.value &&
          formats::append_event_of_record(*message.record.value, topic.mark->log, event)) {
        events.emplace_back(std::move(event));
      }
    }
  }
  std::vector<bson::Document> documents;
  documents.reserve(events.size());
  for (const auto& event : events) documents.push_back(event["fullDocument"].as_document());
  return check_paths(config, topic.mark->collection, documents);
}

/// Those that are being read come first, so that no newcomer displaces one.
std::vector<const Topic*> by_seniority(std::span<const Topic> listed, const Catalog* earlier) {
  std::set<std::string_view> running;
  for (const auto& taken :
       earlier != nullptr ? std::span(earlier->taken) : std::span<const std::vector<Topic>>()) {
    for (const Topic& topic : taken) running.insert(topic.name);
  }
  std::vector<const Topic*> ordered;
  for (const Topic& topic : listed) ordered.push_back(&topic);
  std::ranges::stable_partition(ordered,
                                [&](const Topic* topic) { return running.contains(topic->name); });
  return ordered;
}

Catalog sort_topics(const Config& config, std::vector<Topic> listed, const Catalog* earlier) {
  const KafkaSourceConfig& source = *config.source.kafka;
  const Location& location = source.topics_location;
  Catalog catalog{.listed = std::move(listed)};
  catalog.taken.resize(config.sinks.size());
  for (const std::string& name : source.topics) {
    if (name.contains('*') || std::ranges::contains(catalog.listed, name, &Topic::name)) continue;
    catalog.absences.push_back(
        halt(fmt::format("topic {} does not exist", name), "start the pipeline that writes it")
            .error());
  }
  for (const Topic* each : by_seniority(catalog.listed, earlier)) {
    const Topic& topic = *each;
    if (!topic.mark) {
      if (!std::ranges::contains(source.topics, topic.name)) continue;
      catalog.absences.push_back(
          halt(fmt::format("topic {} bears no mark, so its collection and form are not known",
                           topic.name),
               "a worker reads only what a kafka sink of Leafcutter writes")
              .error());
      continue;
    }
    for (std::size_t index = 0; index < config.sinks.size(); ++index) {
      const SinkConfig& sink = config.sinks[index];
      if (!takes(config, sink, topic.mark->collection)) continue;
      std::vector<Topic>& taken = catalog.taken[index];
      const Result<> verdict = check_form(location, topic, sink).and_then([&] {
        return check_company(location, topic, taken);
      });
      if (verdict) taken.push_back(topic);
      if (!verdict) catalog.refusals.push_back(verdict.error());
    }
  }
  for (std::vector<Topic>& taken : catalog.taken) std::ranges::sort(taken, {}, &Topic::name);
  return catalog;
}

}  // namespace

Result<Catalog> read_catalog(const Wiring& wiring, const Catalog* earlier) {
  // First, so that it cannot vouch for marks that the listing has not seen.
  LC_ASSIGN(const std::int64_t version, wiring.topics.marks_version());
  LC_ASSIGN(std::vector<Topic> listed, wiring.topics.list());
  const bool is_same = earlier != nullptr && earlier->listed == listed;
  Catalog catalog = is_same ? *earlier : sort_topics(wiring.config, std::move(listed), earlier);
  catalog.marks_version = version;
  if (earlier != nullptr || !catalog.refusals.empty()) return catalog;
  for (const Topic& topic : catalog.listed) {
    if (topic.mark) LC_TRY(check_sample(wiring, topic));
  }
  return catalog;
}

Result<> check_first_catalog(const Config& config, const Catalog& catalog, bool needs_all) {
  if (!catalog.refusals.empty()) return Failure(catalog.refusals.front());
  if (needs_all && !catalog.absences.empty()) return Failure(catalog.absences.front());
  std::vector<Namespace> names;
  for (const Topic& topic : catalog.listed) {
    if (!topic.mark) continue;
    names.push_back(topic.mark->collection);
    names.insert(names.end(), topic.mark->former_names.begin(), topic.mark->former_names.end());
  }
  if (needs_all && names.empty()) {
    return halt("no topic that \"topics\" matches was written by Leafcutter",
                "start the pipeline that writes them");
  }
  return check_patterns(config, names);
}

}  // namespace leafcutter::worker
