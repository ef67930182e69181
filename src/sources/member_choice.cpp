#include "sources/member_choice.h"

#include <algorithm>

namespace leafcutter {

using mongo::Member;
using mongo::ReadPreference;
using mongo::Role;

bool is_fit_to_read(const Member& member, std::span<const Member> all, ReadPreference preference) {
  // An idle set writes every 10 s, and the members' reports differ in age by a heartbeat.
  constexpr Duration far_behind = std::chrono::seconds(15);
  const WallTime newest = std::ranges::max(all, {}, &Member::last_write).last_write;
  const auto is_fresh_secondary = [&](const Member& each) {
    return each.role == Role::secondary && newest - each.last_write < far_behind;
  };
  switch (member.role) {
    case Role::sole:
      return true;
    case Role::primary:
      return preference == ReadPreference::for_primary || preference == ReadPreference::nearest ||
             std::ranges::none_of(all, is_fresh_secondary);
    case Role::secondary:
      return is_fresh_secondary(member) &&
             (preference != ReadPreference::for_primary ||
              !std::ranges::contains(all, Role::primary, &Member::role));
    default:
      return false;
  }
}

Result<mongo::ServerId> MemberChoice::choose(mongo::Connection& connection) {
  const auto fit_members = [&] {
    const std::vector<Member> all = connection.members();
    std::vector<Member> fit = all;
    std::erase_if(fit, [&](const Member& each) { return !is_fit_to_read(each, all, preference_); });
    return fit;
  };
  {
    const std::vector<Member> fit = fit_members();
    const std::scoped_lock lock(mutex_);
    if (std::ranges::contains(fit, current_, &Member::id)) return current_;
  }
  LC_ASSIGN(mongo::ServerId chosen, connection.select_for_reading());
  // The driver knows the URI's tags, which we must not override, but not who lags.
  const std::vector<Member> fit = fit_members();
  if (preference_ == ReadPreference::unset && !fit.empty() &&
      !std::ranges::contains(fit, chosen, &Member::id)) {
    chosen = std::ranges::min(fit, {}, &Member::round_trip).id;
  }
  const std::scoped_lock lock(mutex_);
  // Among unfit members, or if another thread has chosen meanwhile, moving would gain nothing.
  if (!std::ranges::contains(fit, current_, &Member::id)) current_ = chosen;
  return current_;
}

}  // namespace leafcutter
