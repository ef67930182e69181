#include "engine/sink_planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "engine/handover.h"

namespace leafcutter {
namespace {

constexpr const char* state_is_gone =
    "its target bears our mark, but the state has no record of it";

const char* reason_for_gap(const CollectionState* before) {
  return before != nullptr ? "its target was removed" : "it was added to the file";
}

}  // namespace

SinkPlanner::SinkPlanner(const Config& config, const Survey& found, const SinkSurvey& held,
                         std::size_t sink, std::optional<ClusterTime> history_lost_at)
    : config_(config),
      found_(found),
      held_(held),
      sink_(sink),
      settings_(config.sinks[sink]),
      saved_(held.checkpoint) {
  const auto is_lost = [&](const Checkpoint& each) {
    return each.position.time <= history_lost_at;
  };
  const std::optional<Checkpoint>& stored = found.stored[sink];
  skips_copy_ = stored && stored->is_provisional && !config.source.copies();
  if (saved_ && !held.is_in_store && settings_.role != Role::log) {
    // The sink's own checkpoint has passed rejects that are forgotten now.
    reason_to_start_over_ = state_is_gone;
  } else if (saved_ && is_lost(*saved_)) {
    reason_to_start_over_ = lost_history_reason;
  } else if (saved_ && saved_->position.time > found.time) {
    reason_to_start_over_ = "the source has gone back in time, as after a restore";
  }
  const bool resumes = saved_ && !reason_to_start_over_;
  const Position first = skips_copy_ ? stored->position : Position::after(found.time);
  start_.checkpoint = {.deployment = found.deployment.id,
                       .scope = scope_of(config, settings_),
                       .epoch = saved_ ? saved_->epoch : 0,
                       .position = resumes ? saved_->position : first,
                       .lineage = held.lineage};
  start_.time = found.time;
  start_.source_is_sharded = found.deployment.sharded;
  if (!skips_copy_) plan_recall(resumes);
}

/// A listing does not show the renames that led to it. The other sinks know those up to the
/// furthest of their positions, and the stream has the rest.
void SinkPlanner::plan_recall(bool resumes) {
  const auto restricts = [](std::span<const CollectionRules> entries) {
    return std::ranges::any_of(entries, &CollectionRules::restricts);
  };
  if (!restricts(config_.collections) && !restricts(settings_.collections)) return;
  const auto known_until = [](const Checkpoint& each) {
    return each.recall_from.value_or(each.position.time);
  };
  const Checkpoint* teacher = nullptr;
  for (std::size_t other = 0; other < found_.stored.size(); ++other) {
    const std::optional<Checkpoint>& each = found_.stored[other];
    if (other == sink_ || !each || each->is_provisional) continue;
    if (teacher == nullptr || known_until(*each) > known_until(*teacher)) teacher = &*each;
  }
  Checkpoint& own = start_.checkpoint;
  if (resumes) {
    own.recall_from = saved_->recall_from;
  } else if (teacher != nullptr) {
    own.recall_from = std::min(known_until(*teacher), found_.time);
  }
  if (!own.recall_from || teacher == nullptr || !found_.deployment.sharded) return;
  for (const auto& [name, state] : teacher->collections) {
    const auto former = former_names(own.lineage, state.uuid);
    if (state.since <= own.position.time)
      start_.former_names[name] = {former.begin(), former.end()};
  }
}

std::set<Namespace> SinkPlanner::names() const {
  std::set<Namespace> names;
  for (const MarkedSource& marked : held_.marked) names.insert(marked.name);
  if (saved_) {
    for (const auto& [name, state] : saved_->collections) names.insert(name);
  }
  // Under the same patterns, the stream brings a new collection from its first event on.
  if (!saved_ || reason_to_start_over_ || saved_->scope != start_.checkpoint.scope) {
    for (const auto& [name, collection] : found_.collections) names.insert(name);
  }
  std::erase_if(names, [&](const Namespace& name) { return !takes(config_, settings_, name); });
  return names;
}

const CollectionState* SinkPlanner::recorded(const Namespace& name) const {
  if (!saved_ || reason_to_start_over_) return nullptr;
  const auto found = saved_->collections.find(name);
  return found == saved_->collections.end() ? nullptr : &found->second;
}

Result<BindingRef> SinkPlanner::bind(const Namespace& name) const {
  const CollectionState* state = recorded(name);
  if (state != nullptr)
    return make_binding(config_, sink_, name, state->uuid, state->since, held_.lineage);
  return make_binding(config_, sink_, name, found_.uuid_of(name), found_.time, held_.lineage);
}

std::optional<std::string> SinkPlanner::reason_to_resync(const Binding& binding,
                                                         const TargetState& target) const {
  const CollectionState* state = recorded(binding.route.source);
  if (target.tenancy == Tenancy::adopted) return "its target holds other data, which is adopted";
  if (reason_to_start_over_) return reason_to_start_over_;
  if (saved_ && is_handed_over(*saved_)) return handover_reason;
  if (state == nullptr) return state_is_gone;
  // Nothing else makes a file park a key, and a copy brings those that are forgotten now.
  if (!held_.is_in_store && !binding.route.stages.empty()) return state_is_gone;
  if (state->rules != binding.route.fingerprint) return "its rules have changed";
  if (!target.outdated.empty()) return target.outdated;
  if (target.epoch < saved_->epoch) return "its target has missed a run";
  return std::nullopt;
}

Result<> SinkPlanner::decide(const BindingRef& binding, TargetState target) {
  const Namespace& name = binding->route.source;
  if (!settings_.has_marks()) {
    // The checkpoint alone tells its past.
    const bool is_known = saved_ && saved_->collections.contains(name);
    target = {is_known ? Tenancy::ours : Tenancy::vacant, is_known ? saved_->epoch : 0};
  }
  const bool is_vacant = target.tenancy == Tenancy::vacant;
  if (is_vacant && binding->uuid.empty()) return {};
  if (skips_copy_ && target.tenancy == Tenancy::ours) {
    return bad_input(
        fmt::format("{}: the state is gone, but {} of sink {} bears our mark, so this start would "
                    "skip changes",
                    config_.source.start_location.text(), binding->route.target, settings_.name),
        "use start: copy, which resyncs it");
  }
  start_.bindings.push_back(binding);
  CollectionState& state = start_.checkpoint.collections[name];
  const CollectionState* before = recorded(name);
  // A first run that was not to copy, and ended before it had claimed its targets.
  const bool was_to_follow = before != nullptr && saved_->epoch == 0 && before->is_whole() &&
                             target.tenancy != Tenancy::ours;
  const bool has_other_rules = before != nullptr && before->rules != binding->route.fingerprint;
  if (settings_.role == Role::log && has_other_rules) {
    log::warning("sink {}: a log keeps its past, so the new rules of {} hold only from here on",
                 settings_.name, name.text());
  }
  if (skips_copy_ || was_to_follow) {
    state = following(*binding);
  } else if (is_vacant && saved_ && settings_.role == Role::log) {
    // The log may have had the collection once, and its readers must know of the gap.
    state = resync(*binding, reason_to_start_over_.value_or(reason_for_gap(before)));
    announce(settings_, *binding, state);
  } else if (is_vacant) {
    state = first_copy(*binding);
    if (saved_ && saved_->epoch > 0 && saved_->collections.contains(name)) {
      log::warning("sink {}: copying {} again, because {} is not there", settings_.name,
                   name.text(), binding->route.target);
    }
  } else if (const auto reason = reason_to_resync(*binding, target)) {
    const bool has_past =
        saved_ && saved_->collections.contains(name) && target.tenancy == Tenancy::ours;
    state = inherit(resync(*binding, *reason), has_past ? &saved_->collections.at(name) : nullptr,
                    settings_, *binding);
    announce(settings_, *binding, state);
  } else {
    state = *before;
    if (!state.reason.empty()) announce(settings_, *binding, state);
  }
  return {};
}

}  // namespace leafcutter
