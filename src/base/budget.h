#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>

#include "base/bytes.h"

namespace leafcutter {

/// Shares out the `memory` setting. A read's size is known only once it has arrived, so the budget
/// decides when one may start: changes that are held take up to five eighths, and the rest is for
/// replies on their way in and batches on their way out.
class MemoryBudget {
 public:
  /// Bytes that count as held for as long as any copy of this lives. Any thread may drop it.
  using Charge = std::shared_ptr<const void>;

  explicit MemoryBudget(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] Charge charge(std::size_t bytes) const {
    *held_ += bytes;
    return {held_.get(), [held = held_, bytes](const void*) { *held -= bytes; }};
  }
  void set_limit(std::size_t limit) { limit_ = limit; }
  [[nodiscard]] std::size_t held() const { return *held_; }

  // In this order of need: a lookup lets what is held move on, and the stream races the oplog.
  [[nodiscard]] bool admits_lookup() const { return held() < limit_ / 2; }
  [[nodiscard]] bool admits_stream() const { return held() < limit_ / 8 * 3; }
  [[nodiscard]] bool admits_copy() const { return held() < limit_ / 16 * 5; }

  /// The size to aim at for one reply.
  [[nodiscard]] std::size_t reply_bytes() const { return limit_ / 16; }
  /// For all that is being written at once.
  [[nodiscard]] std::size_t round_bytes() const { return limit_ / 8; }

 private:
  std::size_t limit_;
  std::shared_ptr<std::atomic<std::size_t>> held_ = std::make_shared<std::atomic<std::size_t>>(0);
};

/// Turns an aim in bytes into a count to ask a server for, from the sizes that it sent last.
class ReplySizer {
 public:
  explicit ReplySizer(std::size_t aim_bytes) { aim_at(aim_bytes); }

  void aim_at(std::size_t bytes) {
    // Replies end at 16 MiB, and the driver rounds its buffers up to a power of two.
    bytes = std::bit_floor(std::min(bytes, 8 * mebibyte)) / 8 * 7;
    if (bytes < aim_bytes_) count_ = std::max<std::size_t>(count_ * bytes / aim_bytes_, 1);
    aim_bytes_ = bytes;
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  void observe(std::size_t bytes, std::size_t items) {
    if (items == 0) return;
    // A few small items say little about the next thousand.
    const std::size_t trusted = std::max(32 * items, count_ / 2);
    count_ = std::clamp<std::size_t>(aim_bytes_ / (bytes / items + overhead_bytes), 1, trusted);
  }

  /// After a reply for `items` that did not fit.
  void halve(std::size_t items) { count_ = std::clamp<std::size_t>(items / 2, 1, count_); }

 private:
  static constexpr std::size_t overhead_bytes = 128;
  std::size_t aim_bytes_ = 0;
  std::size_t count_ = 4;
};

}  // namespace leafcutter
