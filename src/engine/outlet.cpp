#include "engine/outlet.h"

namespace leafcutter {
namespace {

bool is_taken(const Operations& taken, Operation operation) {
  return (operation == Operation::insert && taken.insert) ||
         (operation == Operation::update && taken.update) ||
         (operation == Operation::replace && taken.replace) ||
         (operation == Operation::remove && taken.remove);
}

Action action_for(const Event& event, const Binding& binding, bool source_is_sharded) {
  if (event.operation == Operation::remove) {
    if (!binding.removes) return Action::skip;
    // A document that moves between shards is deleted on one and inserted on another, in either
    // order.
    return source_is_sharded ? Action::refresh : Action::remove;
  }
  if (!binding.route.stages.empty()) return Action::refresh;
  return event.document ? Action::put : Action::look_up;
}

}  // namespace

Outlet::Outlet(const Wiring& wiring, std::size_t sink, SinkStart start, std::size_t round_bytes,
               Addresses& addresses, const GiveUp& halt_all)
    : index(sink),
      settings(wiring.config.sinks[sink]),
      ledger(std::move(start.checkpoint)),
      targets(wiring, sink, start.bindings, ledger, addresses, halter()),
      delivery(wiring, sink, std::move(start.delivery), round_bytes, ledger, halter(), halt_all),
      started_at_(ledger.checkpoint().position) {}

void Outlet::route(const Event& event, bool source_is_sharded, std::vector<Change>& changes) {
  if (halted_) return;
  // The stream starts where the sink that is furthest behind needs it to.
  if (started_at_.is_past(event.time, event.token)) return targets.recall(event);
  if (!event.id) return targets.follow(event);
  const BindingRef& binding = targets.for_event(event);
  if (!binding || !is_taken(settings.operations, event.operation)) return;
  const Action action = action_for(event, *binding, source_is_sharded);
  if (action == Action::skip) return;
  changes.push_back(
      {.binding = binding,
       .id = event.id,
       .hash = key_hash(binding->route.source, event.id),
       .document = event.document.value_or(bson::Document()),
       .time = event.wall_time,
       .event_time = event.time,
       .action = action,
       .guess = event.operation == Operation::insert ? Guess::absent : Guess::different});
}

void Outlet::pump(const Position& position, bool flush) {
  if (halted_) {
    delivery.abandon();
  } else {
    targets.pump(position);
  }
  delivery.pump(!halted_ && targets.are_claimed(), flush);
}

GiveUp Outlet::halter() {
  return [this](Error error) {
    if (!halted_) halted_ = std::move(error);
  };
}

bool Outlet::is_drained() const {
  return halted_ || (delivery.is_idle() && delivery.saved_version() == ledger.version());
}

}  // namespace leafcutter
