#include "sinks/kafka/tenancy.h"

#include <fmt/format.h>

#include <algorithm>

namespace leafcutter::kafka {
namespace {

Result<bool> holds_records(const Client& client, const Description& topic) {
  const std::vector<Part> parts = topic.parts();
  LC_ASSIGN(const Offsets starts, list_offsets(client, parts, Edge::start));
  LC_ASSIGN(const Offsets ends, list_offsets(client, parts, Edge::end));
  return starts != ends;
}

/// The name of a key of the file in which they differ, if that matters.
std::string_view changed_form(const LogConfig& before, const LogConfig& now) {
  if (!before.tombstones && !now.tombstones) return "";
  if (before.format != now.format) return "format";
  if (before.json != now.json) return "json";
  if (before.key != now.key) return "key";
  return before.tombstones != now.tombstones ? "tombstones" : "";
}

std::string owner_of(const TopicMark& theirs, const TopicMark& ours) {
  return fmt::format(": sink {} of pipeline \"{}\" writes {} into it{}", theirs.sink,
                     theirs.pipeline, theirs.collection.text(),
                     theirs.deployment == ours.deployment ? "" : " from another deployment");
}

/// What must outlast a claim: where the keys are, and the names that another partition has met.
void inherit(const StoredMark& found, StoredMark& mark) {
  if (found.mark.log.tombstones && found.partitions > 0) {
    mark.partitions = std::min(mark.partitions, found.partitions);
  }
  if (found.key != mark.key || found.uuid != mark.uuid) return;
  for (const Namespace& name : found.mark.former_names) {
    if (!std::ranges::contains(mark.mark.former_names, name))
      mark.mark.former_names.push_back(name);
  }
}

}  // namespace

StoredMark mark_for(const Context& context, const Route& route) {
  StoredMark stored{.topic = route.target,
                    .mark = {.pipeline = context.owner.pipeline,
                             .sink = context.sink.name,
                             .deployment = context.owner.deployment,
                             .collection = route.source,
                             .former_names = route.former_names,
                             .log = context.sink.log},
                    .uuid = route.source_uuid};
  stored.key = key_of(stored);
  return stored;
}

Result<Finding> examine(const Context& context, Marks& marks, const Route& route,
                        const Description& topic) {
  // In this order, since a neighbour marks the topic before it writes to it.
  LC_ASSIGN(const bool has_records, holds_records(context.reader, topic));
  LC_TRY(marks.refresh());
  LC_ASSIGN(const std::vector<StoredMark> found, marks.of(topic));

  Finding finding{.mark = mark_for(context, route)};
  finding.mark.topic_id = topic.id;
  finding.mark.partitions = topic.partitions;
  const TopicMark& ours = finding.mark.mark;
  bool is_marked = false;
  bool has_sibling = false;
  std::string stranger;
  const TopicMark* other_form = nullptr;
  for (const StoredMark& each : found) {
    const TopicMark& theirs = each.mark;
    const bool can_share = !theirs.log.tombstones && !ours.log.tombstones;
    if (each.key == finding.mark.key) {
      is_marked = true;
    } else if (can_share && theirs.pipeline == ours.pipeline && theirs.sink == ours.sink &&
               theirs.deployment == ours.deployment) {
      has_sibling = true;
    } else {
      stranger = owner_of(theirs, ours);
      if (!can_share) finding.displaced.push_back(each.key);
    }
    if (!changed_form(theirs.log, ours.log).empty()) other_form = &theirs;
    inherit(each, finding.mark);
  }

  const bool is_welcome = (is_marked || has_sibling) && finding.displaced.empty();
  const bool has_other_data = !is_welcome && (has_records || !found.empty());
  if (has_other_data && !context.sink.adopt) {
    return halt(fmt::format("the Kafka topic {} holds other data{}", topic.name, stranger),
                "choose another `target`, delete the topic, or set `adopt: true` to write on");
  }
  if (other_form != nullptr && has_records) {
    return halt(fmt::format("the Kafka topic {} was written with another \"{}\", and with "
                            "tombstones all its records must have one form",
                            topic.name, changed_form(other_form->log, ours.log)),
                "set it back, choose another `target`, or delete the topic");
  }
  if (has_other_data) {
    finding.tenancy = Tenancy::adopted;
  } else if (is_marked) {
    finding.tenancy = Tenancy::ours;
  }
  return finding;
}

}  // namespace leafcutter::kafka
