#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace leafcutter {

/// MongoDB's logical clock: seconds in the high half, an increment in the low.
struct ClusterTime {
  std::uint64_t ticks = 0;

  [[nodiscard]] static constexpr ClusterTime at(std::uint32_t seconds, std::uint32_t increment) {
    return {(std::uint64_t{seconds} << 32) | increment};
  }
  [[nodiscard]] WallTime wall_time() const { return WallTime(std::chrono::seconds(ticks >> 32)); }
  auto operator<=>(const ClusterTime&) const = default;
};

/// A place in the source's history. A stream opens at `time`, and `token` tells which of the events
/// that share that time are already behind. So a position outlives any change of the stream's
/// filter.
struct Position {
  ClusterTime time;
  /// An Event::token. Empty: before every event at `time`.
  std::string token;
  /// The stream had nothing more to give here, so no event at `time` is still to come.
  bool settled = false;

  /// Behind every event at `moment`.
  [[nodiscard]] static Position after(ClusterTime moment) { return {moment, "~", true}; }
  /// From the `_data` of a resume token, unless it is garbled.
  [[nodiscard]] static std::optional<Position> from_token(std::string_view data);

  [[nodiscard]] bool is_past(ClusterTime event_time, std::string_view event_token) const {
    return event_time < time || (event_time == time && !token.empty() && event_token <= token);
  }
  /// Whether every change made up to and at `moment` is behind.
  [[nodiscard]] bool covers(ClusterTime moment) const {
    return moment < time || (moment == time && settled);
  }
  /// Whether some event could be behind `other` and not behind this.
  [[nodiscard]] bool precedes(const Position& other) const {
    return time < other.time || (time == other.time && token < other.token);
  }
  /// Moves on to `other` if that is further.
  void advance_to(const Position& other);
  bool operator==(const Position&) const = default;
};

/// The start of a resume token's `_data`, up to where it repeats the event's key: its time, its
/// place in a transaction, and its collection. Stems sort in stream order.
[[nodiscard]] std::string_view token_stem(std::string_view data);

/// The order of writes, which a position cannot give: many events share one time, and a copied
/// document has none. The epoch rises durably at each start.
struct Stamp {
  std::uint64_t epoch = 0;
  std::uint64_t counter = 0;

  auto operator<=>(const Stamp&) const = default;
};

}  // namespace leafcutter
