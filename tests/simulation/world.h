#pragma once

#include <fmt/format.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "base/time.h"
#include "change/position.h"
#include "simulation/dice.h"

namespace leafcutter::simulation {

/// A fault put in on purpose, which the simulation must notice.
enum class Flaw : std::uint8_t {
  none,
  sink_acknowledges_early,
  store_saves_position_read,
  touched_keys_ignored,
};

/// Each is "one in so many port calls", or 0 for never.
struct Odds {
  std::size_t error = 0;
  std::size_t crash = 0;
};

/// What all fakes share. `mutex` guards it and them.
struct World {
  explicit World(std::uint64_t seed) : dice(seed) {}

  [[nodiscard]] WallTime wall_time() const {
    return WallTime(std::chrono::years(50)) + now.time_since_epoch();
  }

  /// Records a broken promise. The first one ends the schedule.
  template <class... Args>
  void fail(fmt::format_string<Args...> format, const Args&... arguments) {
    if (violation) return;
    violation = fmt::vformat(format.get(), fmt::make_format_args(arguments...));
    log::debug("BROKEN: {}", *violation);
  }

  std::recursive_mutex mutex;
  Dice dice;
  Instant now;
  Odds odds;
  Flaw flaw = Flaw::none;
  Position furthest_read;
  /// Whatever else happens while a request or its reply is on its way.
  std::function<void()> meanwhile = [] {};
  std::optional<std::string> violation;
};

/// One process's way to every server. Once the process is dead its calls fail and change nothing,
/// so whatever code still runs can no more be seen than if it did not.
class Link {
 public:
  explicit Link(World& world) : world_(world) {}

  [[nodiscard]] World& world() const { return world_; }
  [[nodiscard]] bool is_dead() const { return is_dead_; }
  void kill() { is_dead_ = true; }

  /// The request may get lost, or the reply. `if_lost` is told of a request that did.
  template <class Serve, class IfLost = void (*)()>
  auto call(Serve serve, IfLost if_lost = [] {}) -> decltype(serve()) {
    const std::scoped_lock lock(world_.mutex);
    if (is_dead_) return halt("the process is dead");
    if (auto sent = travel(); !sent) {
      if_lost();
      return Failure(sent.error());
    }
    auto reply = serve();
    LC_TRY(travel());
    return reply;
  }

 private:
  Result<> travel() {
    world_.meanwhile();
    if (world_.dice.one_in(2 * world_.odds.crash)) kill();
    if (is_dead_) return halt("the process is dead");
    if (world_.dice.one_in(2 * world_.odds.error)) return retry("the connection broke");
    return {};
  }

  World& world_;
  bool is_dead_ = false;
};

}  // namespace leafcutter::simulation
