#pragma once

#include <cstdint>
#include <vector>

namespace leafcutter {

/// Knows in a fixed amount of memory which keys were certainly never added.
class KeyFilter {
 public:
  void add(std::uint64_t hash) {
    bits_.resize(size);
    bits_[hash % size] = true;
  }
  [[nodiscard]] bool may_hold(std::uint64_t hash) const {
    return !bits_.empty() && bits_[hash % size];
  }

 private:
  static constexpr std::size_t size = std::size_t{1} << 23;
  std::vector<bool> bits_;
};

}  // namespace leafcutter
