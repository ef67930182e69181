#include "engine/outlet.h"

namespace leafcutter {
namespace {

/// A document that moves between shards is deleted on one and inserted on another, in one
/// transaction and in either order.
Action action_for_removal(const Event& event, const Binding& binding, bool source_is_sharded) {
  if (!binding.removes) return Action::skip;
  if (!source_is_sharded || binding.role == Role::invalidator) return Action::remove;
  if (binding.role == Role::mirror) return Action::refresh;
  return event.is_in_transaction ? Action::look_up : Action::remove;
}

Action action_for(const Event& event, const Binding& binding) {
  // With the stages, it must fit in a command.
  constexpr std::size_t largest_judged = 15 * mebibyte;
  if (binding.role == Role::invalidator) return Action::remove;
  if (binding.route.stages.empty()) return event.document ? Action::put : Action::look_up;
  // A log must not miss a document that is gone before a lookup could find it.
  const bool is_judged = binding.role == Role::log && event.document &&
                         event.document->bytes().size() <= largest_judged;
  return is_judged ? Action::judge : Action::refresh;
}

bool takes_notices(const Config& config, const SinkConfig& sink) {
  return sink.role == Role::log && sink.operations.all() && config.source.match.empty() &&
         sink.deletes != Deletes::ignore && sink.on_drop == OnDrop::mirror;
}

CheckpointKeeper keeper_of(Store& store, const SinkConfig& sink, const GiveUp& halt_all) {
  return {store_subject,
          [&store, &sink](const CheckpointUpdate& update) { return store.save(sink.name, update); },
          halt_all};
}

}  // namespace

Outlet::Outlet(const Wiring& wiring, std::size_t place, SinkStart start, Addresses& addresses,
               const GiveUp& halt_all)
    : index(place),
      settings(wiring.config.sinks[place]),
      sink(std::move(start.sink)),
      rebuilds(start.rebuilds),
      ledger(std::move(start.checkpoint), rebuilds),
      targets(wiring, place, *sink, start.bindings, ledger, addresses, start.source_is_sharded,
              halter()),
      delivery(wiring, settings, *sink, std::move(start.delivery), ledger, halter(),
               keeper_of(wiring.store, settings, halt_all)),
      source_is_sharded_(start.source_is_sharded),
      takes_notices_(takes_notices(wiring.config, settings)),
      start_time_(start.time),
      saved_position_(ledger.checkpoint().position),
      position_(saved_position_),
      recall_(wiring.config, targets, source_is_sharded_, std::move(start.former_names)) {
  const std::optional<ClusterTime> from = ledger.checkpoint().recall_from;
  if (from && *from < position_.time) {
    position_ = {*from};
  } else {
    end_recall();
  }
}

void Outlet::route(const Event& event, std::vector<Change>& changes) {
  if (halted_ || position_.is_past(event.time, event.token)) return;
  if (saved_position_.is_past(event.time, event.token)) return recall_.observe(event);
  end_recall();
  if (!event.id) return takes_notices_ ? route_notice(event, changes) : targets.follow(event);
  const BindingRef& binding = targets.for_event(event);
  if (!binding || !takes_operation(settings.operations, event.operation)) return;
  Action action = event.operation == Operation::remove
                      ? action_for_removal(event, *binding, source_is_sharded_)
                      : action_for(event, *binding);
  if (action == Action::skip) return;
  // Else the version that it stopped at would stop it again, though the document is corrected.
  if (action == Action::put && settings.role == Role::mirror &&
      settings.on_reject == OnReject::stop && event.time <= start_time_) {
    action = Action::look_up;
  }
  changes.push_back(
      {.binding = binding,
       .id = event.id,
       .hash = key_hash(binding->route.source, event.id),
       .document = event.document,
       .time = event.wall_time,
       .event = &event,
       .action = action,
       .guess = event.operation == Operation::insert ? Guess::absent : Guess::different});
}

void Outlet::route_notice(const Event& event, std::vector<Change>& changes) {
  BindingRef binding = targets.find(event.name.owned());
  // Each shard may report one drop.
  if (binding && binding->uuid.empty() && event.time > binding->since) binding = nullptr;
  targets.follow(event);
  if (event.operation != Operation::drop && event.operation != Operation::rename) return;
  if (!binding) binding = targets.find(event.new_name.owned());
  if (!binding) return;
  changes.push_back({.binding = std::move(binding),
                     .time = event.wall_time,
                     .event = &event,
                     .action = Action::notify});
}

void Outlet::advance_to(const Position& end) {
  position_.advance_to(end);
  if (position_.time >= saved_position_.time) end_recall();
}

bool Outlet::can_skip(ClusterTime time) {
  if (position_.time > time) return true;
  if (!ledger.checkpoint().recall_from || saved_position_.time <= time) return false;
  advance_to(saved_position_);
  return true;
}

void Outlet::end_recall() {
  if (!ledger.checkpoint().recall_from) return;
  recall_.conclude();
  ledger.end_recall();
}

void Outlet::pump(bool flush) {
  if (halted_ || sequencer == nullptr) {
    delivery.abandon();
  } else {
    targets.pump(position_);
  }
  delivery.pump(!halted_ && targets.are_claimed(), flush);
}

GiveUp Outlet::halter() {
  return [this](Error error) {
    if (!halted_) halted_ = std::move(error);
  };
}

bool Outlet::is_drained() const {
  return delivery.is_idle() && delivery.saved_version() == ledger.version();
}

}  // namespace leafcutter
