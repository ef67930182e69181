#include "sinks/elasticsearch/claims.h"

#include <charconv>

namespace leafcutter::search {

Entrance Entrance::to(const Index& index, const Holding& holding) {
  const Mark& mark = index.mark;
  Entrance entrance{index.name, mark.write_alias(holding), mark.keys, mark.version_offset,
                    mark.is_adopted};
  const std::string_view window = index.settings["index.max_result_window"].as_string();
  std::from_chars(window.begin(), window.end(), entrance.largest_page);
  return entrance;
}

std::shared_lock<std::shared_mutex> Claims::hold() {
  const std::scoped_lock turn(turnstile_);
  return std::shared_lock(mutex_);
}

const Claim* Claims::find(const Route& route) const {
  const auto found = claims_.find(route.target);
  return found == claims_.end() ? nullptr : &found->second;
}

Result<OwnTarget> Claims::change(const Route& route,
                                 const std::function<Result<OwnTarget>()>& step) {
  const std::scoped_lock turn(turnstile_);
  const std::scoped_lock alone(mutex_);
  LC_ASSIGN(OwnTarget target, contend(step));
  Claim& claim = claims_[route.target] = {Entrance::to(target.newest(), keeper_.holding())};
  if (target.next) claim.outgoing = Entrance::to(target.live, keeper_.holding());
  return target;
}

Error Claims::explain_absence(const Route& route) {
  const Result<OwnTarget> found = change(route, [&]() -> Result<OwnTarget> {
    LC_ASSIGN(OwnTarget target, keeper_.claimed(route));
    LC_TRY(check_successor(target, route));
    return target;
  });
  // A step of our own has taken effect although it seemed to fail.
  return found ? retry("the indexes of " + route.target + " have changed").error() : found.error();
}

}  // namespace leafcutter::search
