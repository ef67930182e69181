#pragma once

#include <functional>
#include <vector>

#include "engine/convoy.h"
#include "engine/reader.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Brings the source's events to every convoy that has room, through at most two streams. The lead
/// serves the convoy that is furthest ahead and all that keep up with it. The others take turns on
/// the second, which is open only while one of them can take more.
class Feed {
 public:
  /// Is told of a time that the oplog does not reach back to.
  using HistoryLost = std::function<void(ClusterTime)>;

  Feed(const Wiring& wiring, Convoys& convoys, bool polls, HistoryLost history_lost,
       const GiveUp& give_up);

  void pump();
  /// What it reads from now on is dropped.
  void stop() { is_stopped_ = true; }

  [[nodiscard]] bool has_read() const { return has_read_; }
  [[nodiscard]] bool is_in_step(const Convoy& convoy) const {
    return lead_.leads_to(convoy.position());
  }

 private:
  /// One convoy's, on the second stream.
  struct Turn {
    std::size_t convoy = 0;
    Instant began;
    Position began_at;
    std::optional<Duration> opening;  ///< How long its first news took.
    std::optional<Instant> full_since;
  };

  void pump_lead();
  void pump_second();
  [[nodiscard]] bool needs_second(const Convoy& convoy) const;
  [[nodiscard]] bool keeps_turn(const Convoy& convoy, Instant now);
  [[nodiscard]] Convoy* whose_turn();
  void read(Reader& reader, std::vector<const Convoy*> askers);

  const Wiring& wiring_;
  Convoys& convoys_;
  HistoryLost history_lost_;
  Reader lead_;
  Reader second_;
  Turn turn_;
  Instant second_is_needed_until_;
  bool has_read_ = false;
  bool is_stopped_ = false;
};

}  // namespace leafcutter
