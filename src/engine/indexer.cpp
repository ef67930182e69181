#include "engine/indexer.h"

namespace leafcutter {

Indexer::Indexer(const Wiring& wiring, Outlet& outlet)
    : wiring_(wiring),
      outlet_(outlet),
      building_(wiring.scheduler, wiring.patience, subject_of(outlet.settings), outlet.halter()) {}

void Indexer::pump() {
  Ledger& ledger = outlet_.ledger;
  Sink& sink = *wiring_.sinks[outlet_.index];
  while (!sink.copies_indexes() && !ledger.to_index().empty()) {
    ledger.set_to_index(Namespace(*ledger.to_index().begin()), false);
  }
  if (ledger.to_index().empty() || outlet_.halted() || !building_.is_ready() ||
      !outlet_.targets.are_claimed()) {
    return;
  }
  const Namespace name = *ledger.to_index().begin();
  const auto requests = [this, name] {
    return std::pair(outlet_.ledger.generation(name), outlet_.targets.index_events());
  };
  building_.start(
      [&sink, &source = wiring_.source, binding = outlet_.targets.find(name)]() -> Result<> {
        LC_ASSIGN(const auto indexes, source.indexes(binding->route.source));
        return sink.build_indexes(binding->route, indexes);
      },
      [&ledger, name, requests, before = requests()] {
        if (requests() == before) ledger.set_to_index(name, false);
      });
}

}  // namespace leafcutter
