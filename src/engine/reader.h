#pragma once

#include <memory>

#include "base/budget.h"
#include "engine/activity.h"
#include "engine/sequencer.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Reads the next batch of the stream while earlier ones are delivered, as far as the budget
/// allows.
class Reader {
 public:
  /// With `polls` it never waits on the server for long, so that the run can end promptly.
  Reader(const Wiring& wiring, Sequencer& sequencer, const MemoryBudget& budget, bool polls,
         const GiveUp& give_up);

  void pump();
  /// What it reads from now on is dropped.
  void stop() { is_stopped_ = true; }

  [[nodiscard]] bool has_read() const { return has_read_; }

 private:
  void receive(EventBatch batch);

  const Wiring& wiring_;
  Sequencer& sequencer_;
  const MemoryBudget& budget_;
  bool polls_;
  std::shared_ptr<ChangeStream> stream_;
  Activity reading_;
  ReplySizer sizer_;
  Instant next_read_;
  bool has_read_ = false;
  bool is_stopped_ = false;
};

}  // namespace leafcutter
