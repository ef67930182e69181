#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/delivery.h"
#include "engine/ledger.h"
#include "engine/recall.h"
#include "engine/targets.h"
#include "engine/wiring.h"

namespace leafcutter {

class Sequencer;

/// What start-up has settled for one sink.
struct SinkStart {
  std::unique_ptr<Sink> sink;
  Checkpoint checkpoint;
  std::vector<BindingRef> bindings;  ///< One for each collection of the checkpoint, all claimed.
  DeliverySetup delivery;
  FormerNames former_names;  ///< See Recall.
  ClusterTime time;          ///< At or after every write made before this start.
  bool source_is_sharded = false;
  bool rebuilds = false;
};

/// One sink's side of the engine, for one epoch.
class Outlet {
 public:
  Outlet(const Wiring& wiring, std::size_t place, SinkStart start, Addresses& addresses,
         const GiveUp& halt_all);

  /// Adds what the event means for this sink to `changes`, unless it has had it.
  void route(const Event& event, std::vector<Change>& changes);
  /// Every event before `end` has been routed.
  void advance_to(const Position& end);
  /// The stream is to go on from here.
  [[nodiscard]] const Position& position() const { return position_; }
  /// Until then, a rename that brings restrictions with it may still be ahead in the stream.
  [[nodiscard]] bool has_reached_its_start() const { return position_.time >= start_time_; }
  /// The oplog does not reach back to `time`. Says whether the sink can go on all the same.
  [[nodiscard]] bool can_skip(ClusterTime time);

  void pump(bool flush);

  [[nodiscard]] GiveUp halter();
  [[nodiscard]] const std::optional<Error>& halted() const { return halted_; }
  /// All that it was given is durable, and its checkpoint is saved.
  [[nodiscard]] bool is_drained() const;

  const std::size_t index;
  const SinkConfig& settings;
  const std::unique_ptr<Sink> sink;
  const bool rebuilds;
  Ledger ledger;
  Targets targets;
  Delivery delivery;
  /// Of its convoy. Null once it has left: then it lets go of all that it holds.
  Sequencer* sequencer = nullptr;

 private:
  void route_notice(const Event& event, std::vector<Change>& changes);
  void end_recall();

  const bool source_is_sharded_;
  const bool takes_notices_;
  const ClusterTime start_time_;
  const Position saved_position_;
  Position position_;
  Recall recall_;
  std::optional<Error> halted_;
};

}  // namespace leafcutter
