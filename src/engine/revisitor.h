#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/sequencer.h"
#include "engine/wiring.h"

namespace leafcutter {

/// A key that is being refreshed stays due until a write settles it, so a crash loses no refresh.
void put_off(ParkedKey& key, WallTime now);

/// Refreshes one sink's parked keys as they fall due, a page at a time.
class Revisitor {
 public:
  Revisitor(const Wiring& wiring, Outlet& outlet, const GiveUp& give_up);

  void pump();
  void stop() { is_stopped_ = true; }
  [[nodiscard]] bool is_busy() const { return polling_.is_busy(); }

  /// Begins a last pass over what is due by now, and over every conflict and repair.
  void conclude();
  [[nodiscard]] bool has_concluded() const { return has_concluded_; }

 private:
  using Keys = std::vector<ParkedKey>;

  void admit_page(Keys due);

  const Wiring& wiring_;
  Outlet& outlet_;
  Activity polling_;
  Keys expired_;  ///< To remove once the awaited step is durable.
  std::uint64_t awaited_step_ = 0;
  std::uint64_t seen_resyncs_ = 0;
  Instant next_poll_;
  std::optional<WallTime> concluding_since_;
  bool conflicts_are_due_ = false;
  bool has_concluded_ = false;
  bool is_stopped_ = false;
};

}  // namespace leafcutter
