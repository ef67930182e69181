#include "engine/recall.h"

namespace leafcutter {

void Recall::observe(const Event& event) {
  if (event.operation != Operation::rename && event.operation != Operation::drop &&
      event.operation != Operation::create && event.operation != Operation::drop_database) {
    return;
  }
  const Namespace name = event.name.owned();
  if (event.operation == Operation::drop_database) {
    std::erase_if(by_name_, [&](const auto& each) { return each.first.database == name.database; });
    return;
  }
  std::vector<Namespace> former = std::move(by_name_[name]);
  by_name_.erase(name);
  if (event.operation != Operation::rename) return;
  if (is_watched(config_, name)) former.push_back(name);
  targets_.learn(std::string(event.uuid), former);
  if (source_is_sharded_) by_name_[event.new_name.owned()] = std::move(former);
}

void Recall::conclude() {
  for (const auto& [name, former] : std::exchange(by_name_, {})) {
    const BindingRef binding = targets_.find(name);
    if (binding && !binding->uuid.empty()) targets_.learn(binding->uuid, former);
  }
}

}  // namespace leafcutter
