#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/budget.h"
#include "engine/activity.h"
#include "engine/change.h"
#include "engine/fresh_keys.h"
#include "engine/lookup_plan.h"
#include "engine/outlet.h"
#include "engine/touched_keys.h"
#include "engine/wiring.h"

namespace leafcutter {

/// What all sequencers share, so that a sink can move from one to another.
struct Sequence {
  FreshKeys fresh;
  std::uint64_t last_step = 0;
  ClusterTime floor;
  ClusterTime source_reached;
  ClusterTime lookups_as_of;  ///< Never falls, so no lookup brings an older version than the last.
};

/// Puts the stream, the chunks of copies and refreshes into one order, looks up the documents that
/// they lack, and hands each of its sinks its share in that order.
class Sequencer {
 public:
  Sequencer(const Wiring& wiring, Sequence& sequence, const MemoryBudget& budget,
            const GiveUp& give_up);

  void add(Outlet& outlet);
  void remove(Outlet& outlet);
  [[nodiscard]] const std::vector<Outlet*>& outlets() const { return outlets_; }

  /// The batch must begin at or before position().
  void admit(const std::shared_ptr<const EventBatch>& batch);
  /// Gives the step's number.
  std::uint64_t admit(Step step);
  void pump();

  /// The earliest of its sinks', of which there must be one.
  [[nodiscard]] const Position& position() const;
  /// What is read at this time or later is no older than anything admitted or in a checkpoint.
  [[nodiscard]] ClusterTime floor() const { return sequence_.floor; }
  /// Of this sequencer.
  [[nodiscard]] std::uint64_t last_step() const { return last_step_; }
  [[nodiscard]] bool is_empty() const { return waiting_.empty(); }
  /// Of the steps that no sink has been given yet.
  [[nodiscard]] std::size_t waiting_bytes() const;
  [[nodiscard]] TouchedKeys& touched() { return touched_; }
  [[nodiscard]] const MemoryBudget& budget() const { return budget_; }

 private:
  struct Waiting {
    Step step;
    std::shared_ptr<const void> owner;
    std::uint64_t number = 0;
    ClusterTime floor;
    std::size_t next = 0;
    bool is_sifted = false;
  };

  struct Member {
    Outlet* outlet = nullptr;
    std::uint64_t after_step = 0;  ///< Earlier steps were for an earlier epoch of its sink.
  };

  /// Null if the front step is not for whichever outlet the sink has here now.
  [[nodiscard]] Outlet* recipient(std::size_t sink) const;
  void sift(std::span<Change> changes);
  void start_lookups(LookupPlan plan);
  void finish_lookups(const LookupPlan& plan, ClusterTime as_of, LookupPlan::Outcome outcome);
  void hand_over(std::size_t count, ClusterTime as_of, const std::shared_ptr<const void>& owner);

  const Wiring& wiring_;
  Sequence& sequence_;
  const MemoryBudget& budget_;
  std::vector<Member> members_;  ///< By sink.
  std::vector<Outlet*> outlets_;
  Activity looking_up_;
  ReplySizer sizer_;
  TouchedKeys touched_;
  std::deque<Waiting> waiting_;
  std::uint64_t last_step_ = 0;
};

}  // namespace leafcutter
