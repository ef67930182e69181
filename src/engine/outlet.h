#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/delivery.h"
#include "engine/ledger.h"
#include "engine/targets.h"
#include "engine/wiring.h"

namespace leafcutter {

/// What start-up has settled for one sink.
struct SinkStart {
  Checkpoint checkpoint;
  std::vector<BindingRef> bindings;  ///< One for each collection of the checkpoint, all claimed.
  DeliverySetup delivery;
};

/// One sink's side of the engine. When it halts, its checkpoint stays and the others go on.
class Outlet {
 public:
  Outlet(const Wiring& wiring, std::size_t sink, SinkStart start, std::size_t round_bytes,
         Addresses& addresses, const GiveUp& halt_all);

  /// Adds what the event means for this sink to `changes`.
  void route(const Event& event, bool source_is_sharded, std::vector<Change>& changes);
  void pump(const Position& position, bool flush);

  [[nodiscard]] GiveUp halter();
  [[nodiscard]] const std::optional<Error>& halted() const { return halted_; }
  /// All that it was given is durable, and its checkpoint is saved.
  [[nodiscard]] bool is_drained() const;

  const std::size_t index;
  const SinkConfig& settings;
  Ledger ledger;
  Targets targets;
  Delivery delivery;

 private:
  const Position started_at_;
  std::optional<Error> halted_;
};

using Outlets = std::deque<Outlet>;

}  // namespace leafcutter
