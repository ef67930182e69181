#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/change.h"

namespace leafcutter {

/// Keys whose last version in a sink's queue is known to be newer than the stream. While a backlog
/// drains, one lookup of a key answers for all its updates up to the time of that lookup. It
/// forgets freely, in a fixed amount of memory; that costs a lookup.
class FreshKeys {
 public:
  explicit FreshKeys(std::size_t bytes) : size_(bytes / sizeof(Slot) + 1) {}

  /// The change's document holds every write up to `time`.
  void remember(const Change& change, ClusterTime time);
  /// The change may put an older version behind the remembered one.
  void forget(const Change& change);
  [[nodiscard]] bool already_holds(const Change& change) const;

 private:
  struct Slot {
    BindingRef binding;
    ClusterTime time;
    bson::Type type = bson::Type::missing;
    std::uint8_t length = 0;
    std::array<char, 46> id{};  ///< Room for a UUID as text; longer ones are not remembered.
  };

  [[nodiscard]] std::size_t place_of(const Change& change) const {
    return (change.hash + change.binding->sink) % size_;
  }

  std::size_t size_;
  std::vector<Slot> slots_;
};

}  // namespace leafcutter
