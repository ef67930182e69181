#include "engine/change.h"

#include "bson/identity.h"

namespace leafcutter {

bool takes_operation(const Operations& taken, Operation operation) {
  return (operation == Operation::insert && taken.insert) ||
         (operation == Operation::update && taken.update) ||
         (operation == Operation::replace && taken.replace) ||
         (operation == Operation::remove && taken.remove);
}

std::uint64_t key_hash(const Namespace& name, bson::Value id) {
  return bson::id_hash(id) ^ std::hash<std::string>()(name.collection);
}

Change make_refresh(BindingRef binding, bson::Value id, WallTime now) {
  Action action = Action::refresh;
  if (binding->uuid.empty()) action = binding->removes ? Action::remove : Action::settle;
  if (binding->role == Role::invalidator) action = Action::remove;
  const std::uint64_t hash = key_hash(binding->route.source, id);
  // The target's version is not known, down to the numeric type of its `_id`.
  return {.binding = std::move(binding),
          .id = id,
          .hash = hash,
          .time = now,
          .action = action,
          .guess = Guess::identical};
}

}  // namespace leafcutter
