#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/activity.h"
#include "engine/book.h"
#include "engine/checkpoint_saver.h"
#include "engine/key_filter.h"
#include "engine/sink_queue.h"
#include "engine/wiring.h"

namespace leafcutter {

struct DeliverySetup {
  std::size_t writers = 1;
  bool is_fenced = true;
  bool commits_checkpoints = false;
  KeyFilter parked;

  /// Fills `parked`. It blocks.
  [[nodiscard]] Result<> load_parked_keys(Store& store, const SinkConfig& sink);
};

/// Empties one sink's queue in rounds. A mirror's round has distinct keys, so its batches are
/// written in parallel; a log's is one batch for each writer. The next begins when all are durable,
/// so each key's versions land in order.
class Delivery {
 public:
  Delivery(const Outflow& wiring, const SinkConfig& settings, Sink& sink, DeliverySetup setup,
           Book& book, const GiveUp& halt_sink, CheckpointKeeper keeper);

  void accept(Parcel parcel) { queue_.push(std::move(parcel), wiring_.scheduler.now()); }
  /// So that the key's next good write clears it from the store.
  void note_parked(std::uint64_t hash) { setup_.parked.add(hash); }

  /// `may_begin` a new round. With `flush` it does not linger.
  void pump(bool may_begin, bool flush);
  /// Lets go of all that it holds, for good. A round whose writes are all under way still counts if
  /// they succeed, and what is durable is still saved.
  void abandon();
  /// Lets go of all but what it must still write for its marks to cover all that it has written.
  void wind_down() { queue_.drop_untouched(); }

  /// When a linger ends.
  [[nodiscard]] std::optional<Instant> wake_time() const;
  [[nodiscard]] bool is_idle() const { return queue_.empty() && !round_; }
  /// It has a job under way, or a checkpoint to save.
  [[nodiscard]] bool is_busy() const;
  [[nodiscard]] bool is_failing() const;
  /// For how long it has had something to deliver, and not finished a round.
  [[nodiscard]] Duration waited() const { return wiring_.scheduler.now() - moved_at_; }
  /// The sink has asked not to be written before then.
  [[nodiscard]] Instant next_attempt() const;
  /// Every step up to this one is durable in the sink.
  [[nodiscard]] std::uint64_t durable_step() const { return durable_step_; }
  [[nodiscard]] std::uint64_t saved_version() const { return saver_.saved_version(); }

 private:
  struct Lane {
    Lane(const Outflow& wiring, const SinkConfig& settings, std::unique_ptr<Writer> made,
         const GiveUp& give_up);

    std::unique_ptr<Writer> writer;
    Activity writing;
    /// Stays here until it is written, because only this writer's fence stops a late attempt.
    std::optional<std::span<const Entry>> batch;
    bool has_tried = false;
  };

  struct OpenRound {
    std::shared_ptr<const Round> content;  ///< Null once it is abandoned.
    std::vector<Mark> marks;
    std::uint64_t completes_step = 0;
    std::shared_ptr<const BookChanges> committed;  ///< With the last batch.
  };

  [[nodiscard]] bool is_lingering() const;
  /// Sets `may_be_parked` where a good write would clear the key from the store.
  void flag_cures(std::span<Entry> entries) const;
  void begin_round();
  void start_batch(Lane& lane);
  void finish_round();

  const Outflow& wiring_;
  const SinkConfig& settings_;
  DeliverySetup setup_;
  std::size_t round_keys_;
  std::size_t round_bytes_;
  Book& book_;
  SinkQueue queue_;
  CheckpointSaver saver_;
  std::deque<Lane> lanes_;
  std::optional<OpenRound> round_;
  std::deque<std::span<const Entry>> unassigned_;
  std::uint64_t durable_step_ = 0;
  Instant moved_at_;
  bool is_abandoned_ = false;
};

}  // namespace leafcutter
