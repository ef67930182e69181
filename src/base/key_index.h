#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace leafcutter {

/// Finds the place of a key in a vector that the caller keeps. It is built for every batch, where a
/// node-based map would allocate for every change.
class KeyIndex {
 public:
  static constexpr std::uint32_t absent = std::numeric_limits<std::uint32_t>::max();

  explicit KeyIndex(std::size_t most_keys) : slots_(std::bit_ceil(2 * most_keys + 1), absent) {}

  /// The place that `is_key` accepts, or else a free slot for the caller to fill in.
  template <class IsKey>
  [[nodiscard]] std::uint32_t& slot(std::uint64_t hash, IsKey is_key) {
    for (std::size_t at = hash;; ++at) {
      std::uint32_t& place = slots_[at & (slots_.size() - 1)];
      if (place == absent || is_key(place)) return place;
    }
  }

 private:
  std::vector<std::uint32_t> slots_;
};

}  // namespace leafcutter
