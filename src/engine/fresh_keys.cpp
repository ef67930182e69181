#include "engine/fresh_keys.h"

#include <algorithm>

namespace leafcutter {

void FreshKeys::remember(const Change& change, ClusterTime time) {
  const std::string_view id = change.id.bytes;
  if (id.size() > sizeof(Slot::id)) return forget(change);
  slots_.resize(size_);
  Slot& slot = slots_[place_of(change)];
  slot = {change.binding, time, change.id.type, static_cast<std::uint8_t>(id.size())};
  std::ranges::copy(id, slot.id.begin());
}

void FreshKeys::forget(const Change& change) {
  if (!slots_.empty()) slots_[place_of(change)].binding = nullptr;
}

bool FreshKeys::already_holds(const Change& change) const {
  if (slots_.empty() || change.event == nullptr) return false;
  const Slot& slot = slots_[place_of(change)];
  return slot.binding == change.binding && change.event->time <= slot.time &&
         change.id == bson::Value{slot.type, {slot.id.data(), slot.length}};
}

}  // namespace leafcutter
