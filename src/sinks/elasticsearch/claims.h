#pragma once

#include <functional>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "sinks/elasticsearch/keeper.h"

namespace leafcutter::search {

/// How to reach one index.
struct Entrance {
  std::string index;
  std::string alias;  ///< For writes.
  KeyForm keys;
  std::uint64_t version_offset = 0;
  bool is_adopted = false;
  std::size_t largest_page = 10'000;  ///< Of a search.

  [[nodiscard]] static Entrance to(const Index& index, const Holding& holding);
};

struct Claim {
  Entrance newest;
  std::optional<Entrance> outgoing;  ///< What readers have while `newest` is being built.
};

/// The targets that this run has claimed. Any thread may call it.
///
/// Targets change only while nothing is being written: a write could miss the new index.
class Claims {
 public:
  explicit Claims(const Keeper& keeper) : keeper_(keeper) {}

  /// Keeps targets as they are while it is held. A thread holds at most one.
  [[nodiscard]] std::shared_lock<std::shared_mutex> hold();
  /// Needs a hold, and lasts as long. Null if the target is not claimed.
  [[nodiscard]] const Claim* find(const Route& route) const;

  /// Runs a step of the Keeper, without a hold, and again if it is outrun.
  [[nodiscard]] Result<OwnTarget> change(const Route& route,
                                         const std::function<Result<OwnTarget>()>& step);
  /// Why an index of the route was not there, without a hold.
  [[nodiscard]] Error explain_absence(const Route& route);

 private:
  const Keeper& keeper_;
  std::mutex turnstile_;  ///< Or holds that overlap would keep a change waiting for ever.
  std::shared_mutex mutex_;
  std::unordered_map<std::string, Claim> claims_;
};

}  // namespace leafcutter::search
