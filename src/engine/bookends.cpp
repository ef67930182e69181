#include "engine/bookends.h"

#include "engine/sequencer.h"

namespace leafcutter {

Bookends::Bookends(const Wiring& wiring, Outlet& outlet)
    : wiring_(wiring),
      outlet_(outlet),
      calling_(wiring.scheduler, wiring.patience, subject_of(outlet.settings), outlet.halter()) {}

void Bookends::pump() {
  Ledger& ledger = outlet_.ledger;
  if (std::exchange(seen_triggers_, ledger.sweep_triggers()) != ledger.sweep_triggers()) {
    awaited_version_ = ledger.version();
  }
  // Else a crash could leave a resync begun that no checkpoint knows to be unfinished.
  const bool may_begin = outlet_.delivery.saved_version() >= awaited_version_;
  if (outlet_.settings.role == Role::log) {
    if (may_begin) notify_log();
  } else {
    while (!outlet_.rebuilds && !ledger.to_begin().empty()) {
      const Namespace name = *ledger.to_begin().begin();
      ledger.apply(BeginMark{name, ledger.generation(name)});
    }
  }
  while (!outlet_.rebuilds && !outlet_.sink->copies_indexes() && !ledger.to_index().empty()) {
    ledger.set_to_index(Namespace(*ledger.to_index().begin()), false);
  }
  if (!calling_.is_ready() || !outlet_.targets.are_claimed()) return;
  if (outlet_.rebuilds && !ledger.to_begin().empty()) {
    if (may_begin) begin_next();
  } else if (!ledger.to_index().empty() && outlet_.has_reached_its_start()) {
    end_next();
  }
}

void Bookends::notify_log() {
  for (const Namespace& name : outlet_.ledger.to_begin()) {
    const CollectionState& state = outlet_.ledger.state(name);
    // After a restart, the event that calls for it may be still to come again.
    if (outlet_.position().time < state.since) continue;
    const std::uint64_t generation = outlet_.ledger.generation(name);
    const auto [notified, is_first] = notified_.try_emplace(name, generation);
    if (!is_first && std::exchange(notified->second, generation) == generation) continue;
    const auto occasion = std::make_shared<const Occasion>(state.label, state.reason);
    outlet_.sequencer->admit({.owners = {occasion},
                              .changes = {{.binding = outlet_.targets.find(name),
                                           .time = wiring_.scheduler.wall_time(),
                                           .occasion = occasion.get(),
                                           .action = Action::notify}},
                              .marks = {{outlet_.index, BeginMark{name, generation}}}});
  }
}

void Bookends::begin_next() {
  Ledger& ledger = outlet_.ledger;
  const Namespace name = *ledger.to_begin().begin();
  const BeginMark mark{name, ledger.generation(name)};
  calling_.start([&sink = *outlet_.sink, binding = outlet_.targets.find(
                                             name)] { return sink.begin_resync(binding->route); },
                 [&ledger, mark] { ledger.apply(mark); });
}

void Bookends::end_next() {
  Ledger& ledger = outlet_.ledger;
  const Namespace name = *ledger.to_index().begin();
  const auto requests = [this, name] {
    return std::pair(outlet_.ledger.generation(name), outlet_.targets.index_events());
  };
  calling_.start(
      [&sink = *outlet_.sink, &source = wiring_.source, rebuilds = outlet_.rebuilds,
       binding = outlet_.targets.find(name)]() -> Result<> {
        if (rebuilds) LC_TRY(sink.end_resync(binding->route));
        if (!sink.copies_indexes() || binding->uuid.empty()) return {};
        LC_ASSIGN(const auto indexes, source.indexes(binding->route.source));
        return sink.build_indexes(binding->route, indexes);
      },
      [&ledger, name, requests, before = requests()] {
        if (requests() == before) ledger.set_to_index(name, false);
      });
}

}  // namespace leafcutter
