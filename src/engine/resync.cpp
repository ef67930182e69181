#include "engine/resync.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "engine/ledger.h"
#include "rules/redaction.h"

namespace leafcutter {

bool is_watched(const Config& config, const Namespace& name) {
  return std::ranges::any_of(config.collections, [&](const CollectionRules& entry) {
    return entry.pattern.matches(name);
  });
}

bool takes_deletes(const SinkConfig& sink) {
  return sink.deletes != Deletes::ignore && sink.operations.remove;
}

Result<BindingRef> make_binding(const Config& config, std::size_t sink, const Namespace& name,
                                const std::string& uuid, ClusterTime since,
                                const Lineage& lineage) {
  const SinkConfig& settings = config.sinks[sink];
  LC_ASSIGN(Route route, make_route(config, settings, name, former_names(lineage, uuid)));
  route.source_uuid = uuid;
  const bool is_kept = uuid.empty() && settings.on_drop == OnDrop::keep;
  auto binding = std::make_shared<Binding>();
  binding->route = std::move(route);
  binding->uuid = uuid;
  binding->since = since;
  binding->sink = sink;
  binding->removes = takes_deletes(settings) && !is_kept;
  binding->copies =
      settings.role == Role::mirror || (settings.role == Role::log && settings.operations.insert);
  binding->role = settings.role;
  binding->is_swept = settings.is_swept();
  return binding;
}

CollectionState following(const Binding& binding) {
  const MergedRules& rules = binding.route.rules;
  return {.uuid = binding.uuid,
          .since = binding.since,
          .rules = binding.route.fingerprint,
          .history = extend_history({.hashed = rules.hash}, rules)};
}

CollectionState first_copy(const Binding& binding) {
  CollectionState state = following(binding);
  if (binding.copies && !binding.uuid.empty()) {
    state.to_copy.emplace_back();
    state.to_index = true;
  }
  return state;
}

CollectionState resync(const Binding& binding, std::string_view reason) {
  CollectionState state = first_copy(binding);
  if (binding.role == Role::mirror) {
    state.to_begin = !binding.uuid.empty();
    state.to_index = true;
  } else {
    state.to_begin = binding.role == Role::log;
  }
  state.keeps_dropped = binding.is_swept && binding.uuid.empty() && !binding.removes;
  if (binding.is_swept && binding.removes) state.to_sweep.emplace();
  if (!state.is_whole()) state.reason = reason;
  return state;
}

CollectionState dropped_from_log(const Binding& binding, std::string_view reason) {
  CollectionState state = following(binding);
  state.keeps_dropped = binding.is_swept && !binding.removes;
  if (!binding.is_swept || !binding.removes) return state;
  state.to_sweep.emplace();
  state.reason = reason;
  return state;
}

CollectionState inherit(CollectionState state, const CollectionState* before,
                        const SinkConfig& sink, const Binding& binding) {
  if (sink.role != Role::mirror) {
    // A log's readers must hear of a gap, whatever has become of the collection since, and a
    // copy must follow that.
    if (before != nullptr && before->to_begin && !std::exchange(state.to_begin, true)) {
      state.reason = before->reason;
      state.to_copy = first_copy(binding).to_copy;
    }
    return state;
  }
  if (before != nullptr) state.to_index |= before->to_index;
  if (before != nullptr) state.history = extend_history(before->history, binding.route.rules);
  const bool may_be_outdated =
      before == nullptr || before->to_redact || before->rules != state.rules;
  // Under `on_drop: keep`, a drop may come before the resync has rewritten them.
  const bool keeps_documents = sink.deletes != Deletes::hard || sink.on_drop == OnDrop::keep ||
                               !binding.removes || state.keeps_dropped;
  state.to_redact = may_be_outdated && keeps_documents &&
                    !make_redaction(binding.route.rules, state.history).changes_nothing();
  if (state.to_redact && !state.to_sweep) {
    state.to_sweep.emplace();
    if (state.reason.empty()) state.reason = "the documents that it keeps may predate its rules";
  }
  return state;
}

void announce(const SinkConfig& sink, const Binding& binding, const CollectionState& state) {
  const std::string name = binding.route.source.text();
  if (sink.role == Role::invalidator) {
    log::warning("sink {}: changes to {} may have passed unseen, so keys under {}: may be stale",
                 sink.name, name, binding.route.target);
  } else if (state.is_whole()) {
    log::info("sink {}: {} is gone; its documents stay in {}", sink.name, name,
              binding.route.target);
  } else {
    log::warning("sink {}: resync of {}, because {}", sink.name, name, state.reason);
  }
}

Result<> Addresses::reserve(const std::string& address, const SinkConfig& sink,
                            const Route& route) {
  const std::string user = fmt::format("{} (sink {})", route.source.text(), sink.name);
  const std::scoped_lock lock(mutex_);
  const std::string& first = users_.try_emplace(address, user).first->second;
  if (first == user) return {};
  return bad_input(fmt::format("{}: {} and {} would both be written to {}", sink.location.text(),
                               first, user, route.target),
                   R"(give each a target of its own, with {db} and {collection} in "target")");
}

}  // namespace leafcutter
