#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/activity.h"
#include "engine/ledger.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Writes one sink's checkpoint to the state store, beside delivery and never in its way.
class CheckpointSaver {
 public:
  CheckpointSaver(const Wiring& wiring, const SinkConfig& settings, const GiveUp& give_up);

  /// All that `changes` cover is durable in the sink.
  void add(LedgerChanges changes);
  /// Unless it is `urgent`, a mere move of the position waits a little for the next.
  void pump(bool urgent);

  [[nodiscard]] bool is_busy() const { return !unsaved_.empty(); }
  [[nodiscard]] std::uint64_t saved_version() const { return saved_version_; }

 private:
  const Wiring& wiring_;
  const SinkConfig& settings_;
  Activity saving_;
  std::map<std::string, std::string> unsaved_;
  std::vector<std::string> news_;
  std::uint64_t added_version_ = 0;
  std::uint64_t saved_version_ = 0;
  Instant next_save_;
};

}  // namespace leafcutter
