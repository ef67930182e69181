#include "sinks/elasticsearch/refusal_tally.h"

#include <map>

#include "bson/identity.h"

namespace leafcutter::search {
namespace {

constexpr std::size_t most_ids = 10'000;
/// A save adds one in so many to the count.
constexpr std::uint64_t margin = 32;

}  // namespace

Result<> RefusalTally::add(std::span<const Write> writes, std::span<const Reject> rejects) {
  if (rejects.empty()) return {};
  std::map<const Route*, Count*> touched;
  {
    const auto held = claims_.hold();
    for (const Reject& reject : rejects) {
      const Write& write = writes[reject.index];
      const Claim& claim = *claims_.find(*write.route);
      if (!claim.outgoing) continue;
      Count& count = counts_[write.route->target];
      if (count.index != claim.newest.index) count = {claim.newest.index};
      touched[write.route] = &count;
      const std::uint64_t id = bson::id_hash(write.id);
      if (count.ids.contains(id)) continue;
      if (count.ids.size() < most_ids) count.ids.insert(id);
      ++count.refused;
    }
  }
  for (const auto& [route, count] : touched) {
    if (count->refused <= count->saved) continue;
    const std::uint64_t total = count->refused + (count->refused / margin);
    LC_TRY(claims_.change(*route, [&] {
      return keeper_.count_refusals(*route, count->index, total - count->saved);
    }));
    count->saved = total;
  }
  return {};
}

}  // namespace leafcutter::search
