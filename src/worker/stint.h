#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/delivery.h"
#include "worker/intake.h"
#include "worker/offset_book.h"
#include "worker/refresher.h"
#include "worker/requests.h"
#include "worker/stint_start.h"

namespace leafcutter::worker {

/// One sink's work on one assignment, in one epoch: records and refreshes go through the engine's
/// delivery, and offsets are committed behind what that has made durable.
class Stint {
 public:
  Stint(const Wiring& wiring, Group& group, StintStart start);

  /// With `flush` it neither lingers nor puts off a commit.
  void pump(bool flush);
  /// It writes on only up to the next offset that it can commit, so that its successor repeats
  /// nothing.
  void end() { has_ended_ = true; }
  /// Begins a last pass over the parked keys that are due, and over every conflict and repair.
  void conclude();

  [[nodiscard]] const Brief& brief() const { return brief_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] bool has_concluded() const { return has_concluded_; }
  [[nodiscard]] bool is_busy() const;
  /// Why it has ended by itself.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  [[nodiscard]] bool has_met(const Requests& requests) const;
  [[nodiscard]] bool is_caught_up_with(const Offsets& ends) const;
  [[nodiscard]] const Delivery& delivery() const { return delivery_; }

 private:
  [[nodiscard]] GiveUp quitter();
  void announce_resyncs();
  void admit(Parcel parcel);
  void poll_parked_keys();
  [[nodiscard]] const Channel* next_to_sweep(bool is_urgent) const;
  void read(Duration wait);
  void sweep(const Channel& channel);
  void revisit();

  const Wiring& wiring_;
  const Brief brief_;
  const SinkConfig& settings_;
  const std::unique_ptr<Sink> sink_;
  const Channels channels_;
  const Offsets first_ends_;
  const MemoryBudget budget_;
  OffsetBook book_;
  const Redactions redactions_;
  Intake intake_;
  Refresher refresher_;
  Delivery delivery_;
  Activity fetching_;  ///< For the intake and the refresher in turn.
  Activity polling_;
  std::vector<const Channel*> to_sweep_;
  std::vector<ParkedKey> due_;
  std::uint64_t last_step_ = 0;
  std::uint64_t awaited_step_ = 0;  ///< The last refresh of parked keys.
  Instant next_poll_;
  std::optional<WallTime> concluding_since_;
  std::optional<Error> failure_;
  bool has_begun_last_pass_ = false;
  bool is_last_poll_in_vain_ = false;
  bool has_concluded_ = false;
  bool is_reads_turn_ = true;
  bool has_ended_ = false;
};

}  // namespace leafcutter::worker
