#include "engine/handover.h"

#include <algorithm>

#include "engine/ledger.h"

namespace leafcutter {
namespace {

// Every real scope ends in a newline.
constexpr std::string_view handed_over_scope = "handed over";

}  // namespace

std::optional<Checkpoint> hand_over(std::span<const Checkpoint> former) {
  if (former.empty()) return std::nullopt;
  Checkpoint first =
      std::ranges::min(former, {}, [](const Checkpoint& each) { return each.position.time; });
  // Among the events of one time, a token counts only those that passed its partition's filter.
  if (std::ranges::any_of(former, [&](const Checkpoint& each) {
        return !each.position.covers(first.position.time);
      })) {
    first.position = {first.position.time};
  }
  if (std::ranges::all_of(former, &Checkpoint::is_provisional)) return first;

  first.is_provisional = false;
  first.scope = handed_over_scope;
  for (const Checkpoint& each : former) {
    first.epoch = std::max(first.epoch, each.epoch);
    for (const auto& [uuid, names] : each.lineage) extend_lineage(first.lineage, uuid, names);
    if (each.recall_from) {
      first.recall_from =
          std::min(first.recall_from.value_or(*each.recall_from), *each.recall_from);
    }
  }
  // Another partition may have stored its documents under other rules.
  for (auto& [name, state] : first.collections) state.to_redact = true;
  return first;
}

bool is_handed_over(const Checkpoint& checkpoint) { return checkpoint.scope == handed_over_scope; }

}  // namespace leafcutter
