#pragma once

#include <cstdint>
#include <vector>

#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Starts the resyncs that operators ask for through the state store. A request is removed only
/// once the checkpoint that holds its work is saved.
class RequestWatcher {
 public:
  RequestWatcher(const Wiring& wiring, Outlets& outlets, const GiveUp& give_up);

  void pump();
  /// It has looked, and every request that it found is begun and removed.
  [[nodiscard]] bool is_up_to_date() const { return has_polled_ && begun_.empty(); }

 private:
  struct Begun {
    std::int64_t number;
    const Outlet* outlet;  ///< Null if the file has no such sink.
    std::uint64_t version;
  };

  void begin(const ResyncRequest& request);

  const Wiring& wiring_;
  Outlets& outlets_;
  Activity polling_;
  std::vector<Begun> begun_;
  std::int64_t last_number_ = 0;
  Instant next_poll_;
  bool has_polled_ = false;
};

}  // namespace leafcutter
