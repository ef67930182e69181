#pragma once

#include <deque>
#include <memory>

#include "base/budget.h"
#include "engine/activity.h"
#include "engine/change.h"
#include "engine/fresh_keys.h"
#include "engine/lookup_plan.h"
#include "engine/outlet.h"
#include "engine/touched_keys.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Puts the stream, the chunks of copies and refreshes into one order, looks up the documents that
/// they lack, and hands each sink its share in that order.
class Sequencer {
 public:
  Sequencer(const Wiring& wiring, Outlets& outlets, const MemoryBudget& budget,
            bool source_is_sharded, const GiveUp& give_up);

  void admit(EventBatch batch);
  /// Gives the step's number.
  std::uint64_t admit(Step step);
  void pump();

  /// Of the last batch admitted.
  [[nodiscard]] const Position& position() const { return position_; }
  /// What is read at this time or later is no older than anything admitted or in a checkpoint.
  [[nodiscard]] ClusterTime floor() const { return floor_; }
  [[nodiscard]] std::uint64_t last_step() const { return last_step_; }
  [[nodiscard]] bool is_empty() const { return waiting_.empty(); }
  [[nodiscard]] TouchedKeys& touched() { return touched_; }
  /// The budget keeps back more input, so there is no point in lingering for it.
  [[nodiscard]] bool is_full() const { return !budget_.admits_stream(); }

 private:
  struct Waiting {
    Step step;
    std::shared_ptr<const void> owner;
    std::uint64_t number = 0;
    ClusterTime floor;
    std::size_t next = 0;
    bool is_sifted = false;
  };

  void skip_what_is_fresh(std::span<Change> changes);
  void start_lookups(LookupPlan plan);
  void finish_lookups(const LookupPlan& plan, LookupPlan::Outcome outcome);
  void hand_over(std::size_t count, const std::shared_ptr<const void>& owner);

  const Wiring& wiring_;
  Outlets& outlets_;
  const MemoryBudget& budget_;
  bool source_is_sharded_;
  Activity looking_up_;
  ReplySizer sizer_;
  TouchedKeys touched_;
  FreshKeys fresh_;
  std::deque<Waiting> waiting_;
  Position position_;
  ClusterTime floor_;
  ClusterTime lookups_as_of_;  ///< Never falls, so no lookup brings an older version than the last.
  ClusterTime source_reached_;
  std::uint64_t last_step_ = 0;
};

}  // namespace leafcutter
