#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace leafcutter {

/// The keys of a target that one process writes. Two shares have no key in common exactly if they
/// have one scheme and no part in common.
struct Share {
  /// How the keys are divided: empty if they are not, "of4" for four partitions, or "workers".
  std::string scheme;
  std::vector<std::int32_t> parts{0};  ///< Rising, and never none.

  [[nodiscard]] bool is_whole() const { return scheme.empty(); }
  bool operator==(const Share&) const = default;
};

/// `--partition number/count`.
struct Partition {
  std::int32_t number = 1;
  std::int32_t count = 1;

  [[nodiscard]] bool is_whole() const { return count == 1; }
  /// For use in names: "2of4", or empty if it is whole.
  [[nodiscard]] std::string label() const {
    return is_whole() ? "" : std::to_string(number) + share().scheme;
  }
  [[nodiscard]] Share share() const {
    return is_whole() ? Share() : Share{"of" + std::to_string(count), {number}};
  }
};

inline constexpr const char* workers_scheme = "workers";

}  // namespace leafcutter
