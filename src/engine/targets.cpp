#include "engine/targets.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {
namespace {

constexpr std::string_view replaced_reason = "it is no longer the same collection";

}  // namespace

Targets::Targets(const Wiring& wiring, std::size_t index, Sink& sink,
                 const std::vector<BindingRef>& claimed, Ledger& ledger, Addresses& addresses,
                 bool source_is_sharded, const GiveUp& give_up)
    : wiring_(wiring),
      index_(index),
      sink_(sink),
      settings_(wiring.config.sinks[index]),
      ledger_(ledger),
      addresses_(addresses),
      source_is_sharded_(source_is_sharded),
      give_up_(give_up),
      claiming_(wiring.scheduler, wiring.patience, subject_of(settings_), give_up),
      inquiring_(wiring.scheduler, wiring.patience, source_subject, give_up) {
  for (const BindingRef& binding : claimed) bindings_[binding->route.source.text()] = binding;
}

BindingRef Targets::find(const Namespace& name) const {
  const auto found = bindings_.find(name.text());
  return found == bindings_.end() ? nullptr : found->second;
}

const BindingRef& Targets::for_event(const Event& event) {
  key_.assign(event.name.database).append(1, '.').append(event.name.collection);
  const auto [entry, is_unknown] = bindings_.try_emplace(key_);
  const BindingRef& binding = entry->second;
  if (is_unknown || (binding && binding->uuid != event.uuid)) {
    now_ = event.time;
    replace(event.name.owned(), std::string(event.uuid));
  }
  return binding;
}

void Targets::follow(const Event& event) {
  now_ = event.time;
  const Namespace name = event.name.owned();
  const std::string uuid(event.uuid);
  switch (event.operation) {
    case Operation::create:
      return created(name, uuid);
    case Operation::create_view:
      if (takes(wiring_.config, settings_, name)) {
        log::info("skipping {}: a view or a time series cannot be watched", name.text());
      }
      return;
    case Operation::create_indexes:
      if (const BindingRef binding = find(name); binding && binding->uuid == uuid) {
        ledger_.set_to_index(name, true);
        ++index_events_;
      }
      return;
    case Operation::drop:
      return dropped(name);
    case Operation::rename:
      return renamed(name, event.new_name.owned(), uuid);
    case Operation::drop_database:
      for (const auto& [known, state] : ledger_.checkpoint().collections) {
        if (known.database == name.database) dropped(known);
      }
      return;
    default:
      return;
  }
}

void Targets::learn(const std::string& uuid, std::span<const Namespace> names) {
  const std::uint64_t known = ledger_.version();
  ledger_.add_former_names(uuid, names);
  if (ledger_.version() == known) return;
  for (const auto& [name, state] : ledger_.checkpoint().collections) {
    if (state.uuid != uuid) continue;
    now_ = state.since;
    const BindingRef binding = bind(name, uuid);
    if (binding && binding->route.fingerprint != state.rules) {
      start_resync(name, "the restrictions of a former name apply to it");
    }
  }
}

/// Resharding changes the UUID, and must not shed restrictions.
void Targets::inherit_former_names(const Namespace& name, const std::string& uuid) {
  const BindingRef before = find(name);
  // In a replay, an event from before that one had the name is of a predecessor.
  if (!before || now_ < before->since) return;
  const auto inherited = former_names(ledger_.checkpoint().lineage, before->uuid);
  ledger_.add_former_names(uuid, std::vector(inherited.begin(), inherited.end()));
}

void Targets::start_resync(const Namespace& name, std::string_view reason) {
  if (const BindingRef binding = find(name)) {
    start_over(*binding, resync(*binding, reason));
    announce(settings_, *binding, ledger_.state(name));
  }
}

void Targets::suspect(const BindingRef& binding, bool missed_changes) {
  const Namespace& name = binding->route.source;
  // By UUID, since a former name that is learnt meanwhile gives it another binding.
  const BindingRef current = find(name);
  if (!current || current->uuid != binding->uuid) return;
  // Unannounced, since a drop or a rename usually follows and takes over. A log is told of those
  // anyway, but no event tells it of a resharding.
  if (missed_changes && (settings_.role == Role::mirror || source_is_sharded_)) {
    start_over(*current, resync(*current, replaced_reason));
  }
  if (!std::ranges::contains(inquiries_, current, &Inquiry::binding))
    inquiries_.push_back({current});
}

void Targets::replace(const Namespace& name, const std::string& uuid) {
  if (uuid.empty()) return dropped(name);
  inherit_former_names(name, uuid);
  const BindingRef before = find(name);
  // A replay meets a predecessor, and a log misses none of its events.
  const bool needs_no_copy = settings_.role != Role::mirror && before && now_ <= before->since &&
                             ledger_.state(name).is_whole();
  const BindingRef binding = bind(name, uuid);
  if (!binding) return;
  if (needs_no_copy) return start_over(*binding, following(*binding));
  start_resync(name, replaced_reason);
}

BindingRef Targets::bind(const Namespace& name, const std::string& uuid) {
  if (!takes(wiring_.config, settings_, name)) return nullptr;
  BindingRef& current = bindings_[name.text()];
  auto made = make_binding(wiring_.config, index_, name, uuid, now_, ledger_.checkpoint().lineage);
  const Result<> reserved = made.and_then([&](const BindingRef& binding) {
    return addresses_.reserve(sink_.address(binding->route), settings_, binding->route);
  });
  if (!reserved) {
    current = nullptr;
    give_up_(reserved.error());
    return nullptr;
  }
  if (!uuid.empty()) unclaimed_.push_back({*made, current == nullptr});
  return current = *std::move(made);
}

void Targets::created(const Namespace& name, const std::string& uuid) {
  const BindingRef before = find(name);
  if (before && before->uuid == uuid) return;
  if (before && !before->uuid.empty()) return replace(name, uuid);
  const BindingRef binding = bind(name, uuid);
  if (!binding) return;
  log::info("sink {}: following the new collection {}", settings_.name, name.text());
  CollectionState state = following(*binding);
  if (before) {
    const CollectionState& old = ledger_.state(name);
    state.keeps_dropped = old.keeps_dropped;
    state.reason = old.reason;
    if (state.keeps_dropped) {
      log::warning(
          "sink {}: {} still has the documents of the dropped {}; its next resync removes them",
          settings_.name, binding->route.target, name.text());
    }
    // The sweep looks up each key, so it spares the new collection's documents.
    if (old.to_sweep) state.to_sweep.emplace();
  }
  if (before) return start_over(*binding, std::move(state));
  ledger_.start_over(name, std::move(state));
}

void Targets::start_over(const Binding& binding, CollectionState state) {
  const Namespace& name = binding.route.source;
  const auto& known = ledger_.checkpoint().collections;
  const CollectionState* before = known.contains(name) ? &known.at(name) : nullptr;
  ledger_.start_over(name, inherit(std::move(state), before, settings_, binding));
}

void Targets::dropped(const Namespace& name) {
  const BindingRef before = find(name);
  const BindingRef binding = before && !before->uuid.empty() ? bind(name, {}) : nullptr;
  if (!binding) return;
  constexpr std::string_view reason = "it was dropped or renamed";
  if (settings_.role == Role::log) return start_over(*binding, dropped_from_log(*binding, reason));
  start_resync(name, reason);
}

void Targets::renamed(const Namespace& from, const Namespace& to, const std::string& uuid) {
  inherit_former_names(from, uuid);
  if (is_watched(wiring_.config, from)) ledger_.add_former_names(uuid, {&from, 1});
  dropped(from);
  if (!bind(to, uuid)) return;
  start_resync(to, from.text() + " was renamed to it");
}

void Targets::pump(const Position& position) {
  if (!unclaimed_.empty() && claiming_.is_ready()) claim_next();
  if (!inquiries_.empty() && inquiring_.is_ready()) pursue_inquiry(position);
}

void Targets::pursue_inquiry(const Position& position) {
  const Inquiry inquiry = inquiries_.front();
  const Namespace& name = inquiry.binding->route.source;
  if (find(name) != inquiry.binding) return inquiries_.pop_front();
  if (!inquiry.answered_at) {
    return inquiring_.start(
        [&source = wiring_.source, binding = inquiry.binding]() -> Result<Inquiry> {
          LC_ASSIGN(const auto collection, source.describe(binding->route.source));
          LC_ASSIGN(const ClusterTime now, source.now());
          return Inquiry{binding, now, collection ? collection->uuid : ""};
        },
        [this](Inquiry answered) { inquiries_.front() = std::move(answered); });
  }
  // Only the stream can tell which names, and so which restrictions, the newcomer has had.
  if (!position.covers(*inquiry.answered_at)) return;
  inquiries_.pop_front();
  now_ = position.time;
  if (inquiry.uuid != inquiry.binding->uuid) replace(name, inquiry.uuid);
}

void Targets::claim_next() {
  const Unclaimed next = unclaimed_.front();
  claiming_.start(
      [&sink = sink_, &source = wiring_.source, binding = next.binding]() -> Result<Tenancy> {
        LC_ASSIGN(const TargetState target, sink.inspect(binding->route));
        LC_ASSIGN(const auto collection, source.describe(binding->route.source));
        LC_TRY(sink.claim(binding->route, collation_of(collection)));
        return target.tenancy;
      },
      [this, next](Tenancy tenancy) {
        unclaimed_.pop_front();
        if (!settings_.has_marks()) return;
        const Namespace& name = next.binding->route.source;
        if (next.is_new && tenancy != Tenancy::vacant) {
          // Nothing is known of the rules that its documents were stored under.
          ledger_.start_over(name, {.history = ledger_.state(name).history});
          start_resync(name, "its target is not empty");
        } else if (!next.is_new && tenancy != Tenancy::ours) {
          start_resync(name, "its target was removed or replaced");
        }
      });
}

}  // namespace leafcutter
