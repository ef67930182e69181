#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/budget.h"
#include "engine/activity.h"
#include "engine/wiring.h"

namespace leafcutter {

/// One change stream, which can be moved and closed.
class Reader {
 public:
  /// Gets where the batch begins, and the batch; or none, if the oplog does not reach back to
  /// there.
  using Receive = std::function<void(const Position&, const std::shared_ptr<const EventBatch>&)>;

  /// With `polls` it never waits on the server for long, so that the run can end promptly.
  Reader(const Wiring& wiring, bool polls, const GiveUp& give_up);

  [[nodiscard]] bool is_open() const { return stream_ != nullptr; }
  [[nodiscard]] bool is_ready() const;
  /// Where its next batch begins.
  [[nodiscard]] const Position& position() const { return position_; }
  /// Whether reading on would leave out nothing that comes after `needed`.
  [[nodiscard]] bool leads_to(const Position& needed) const {
    return is_open() && !needed.precedes(position_);
  }

  // Only when it is ready.
  void open_at(ClusterTime time);
  void read(std::size_t aim_bytes, Receive receive);
  void close();

 private:
  const Wiring& wiring_;
  bool polls_;
  std::shared_ptr<ChangeStream> stream_;
  std::shared_ptr<ChangeStream> former_;  ///< Closing blocks, so the next job does it.
  Position position_;
  Activity reading_;
  ReplySizer sizer_;
  Instant next_read_;
  bool has_read_ = false;
};

}  // namespace leafcutter
