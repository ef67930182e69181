#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/progress.h"
#include "engine/sequencer.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Reads collections in chunks, in parallel and inside the stream. A chunk is no older than the
/// stream's position when its read began, so only keys that the stream has carried since can be
/// stale in it; those are looked up again. Sinks that need the same ranges share one read.
class Copier {
 public:
  Copier(const Wiring& wiring, Sequencer& sequencer, const GiveUp& give_up);

  void pump();
  void stop() { is_stopped_ = true; }
  /// The outlet has left the sequencer.
  void forget(const Outlet& outlet);

  [[nodiscard]] bool is_reading() const;
  [[nodiscard]] std::optional<Progress> progress() const;

 private:
  struct Member {
    Outlet* outlet;
    BindingRef binding;
    std::uint64_t generation;
  };

  struct Copy {
    Read read;
    std::vector<Member> members;
    std::vector<std::optional<KeyRange>> ranges;  ///< Nothing once it is finished.
    ReplySizer sizer;
    std::int64_t copied = 0;
    std::optional<std::int64_t> estimate;  ///< Known once it is planned.
    std::size_t assigned = 0;              ///< Ranges that a slot has taken.
    Instant paused_until;

    [[nodiscard]] std::vector<KeyRange> remaining() const;
  };

  /// Plans one copy or reads one range, to its end.
  struct Slot {
    Slot(const Wiring& wiring, const GiveUp& give_up)
        : reading(wiring.scheduler, wiring.patience, source_subject, give_up) {}

    Activity reading;
    std::shared_ptr<Copy> copy;
    std::size_t range = 0;
  };

  [[nodiscard]] static bool is_current(const Member& member);
  [[nodiscard]] bool is_waiting(const Outlet& outlet, const Namespace& name) const;
  [[nodiscard]] std::shared_ptr<Copy> begin_copy();
  void assign(Slot& slot);
  void start_plan(Slot& slot);
  void start_chunk(Slot& slot);
  void admit_chunk(Slot& slot, Documents chunk, std::uint64_t began_after);
  void pause(Copy& copy);

  const Wiring& wiring_;
  Sequencer& sequencer_;
  const MemoryBudget& budget_;
  std::deque<Slot> slots_;
  std::vector<std::shared_ptr<Copy>> copies_;
  std::vector<std::map<Namespace, std::uint64_t>> begun_;  ///< For each sink, the generation.
  bool is_stopped_ = false;
};

}  // namespace leafcutter
