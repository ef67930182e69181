#pragma once

#include <cstdint>
#include <vector>

namespace leafcutter {

/// Which keys the stream has carried since a given step, in a fixed amount of memory. It errs
/// towards "touched", which costs a lookup.
class TouchedKeys {
 public:
  /// Only needed while a chunk is being read.
  void set_recording(bool recording) { recording_ = recording; }

  void touch(std::uint64_t hash, std::uint64_t step) {
    if (!recording_) return;
    last_steps_.resize(size);
    last_steps_[hash % size] = step;
  }

  [[nodiscard]] bool touched_after(std::uint64_t hash, std::uint64_t step) const {
    return !last_steps_.empty() && last_steps_[hash % size] > step;
  }

 private:
  static constexpr std::size_t size = std::size_t{1} << 16;
  std::vector<std::uint64_t> last_steps_;
  bool recording_ = false;
};

}  // namespace leafcutter
