#include "simulation/traffic.h"

#include <algorithm>

namespace leafcutter::simulation {

void Traffic::populate() {
  for (const Name name : {users, orders, logs_a, unwatched, extra}) {
    cluster_.create(name);
    for (Key key = 0; key < key_count; ++key) {
      if (!dice_.one_in(3)) write(name, key);
    }
    cluster_.commit();
  }
}

void Traffic::act() {
  const Name name = dice_.pick({users, users, orders, orders, logs_a, logs_b, unwatched, extra});
  if (cluster_.table(name).uuid.empty()) {
    if (dice_.one_in(3)) cluster_.create(name);
  } else if (scenario_.reshapes && dice_.one_in(12)) {
    reshape(name);
  } else if (dice_.one_in(40)) {
    cluster_.create_index(name);
  } else if (!dice_.one_in(10)) {
    Key key = dice_.below(scenario_.written_keys);
    for (std::size_t left = dice_.one_in(4) ? dice_.between(2, 6) : 1; left > 0; --left) {
      write(name, key);
      if (dice_.one_in(2)) key = dice_.below(scenario_.written_keys);
    }
  }
  cluster_.commit();
}

void Traffic::write(Name name, Key key) {
  const Table& table = cluster_.table(name);
  Version next = draw_version(table, key);
  if (table.documents[key] == 0) return cluster_.write(Operation::insert, name, next);
  const Version current = cluster_.version(table.documents[key]);
  next.id_is_double = current.id_is_double;
  if (scenario_.is_sharded && dice_.one_in(5)) return cluster_.move(name, next);
  const Operation operation =
      dice_.pick({Operation::update, Operation::update, Operation::replace, Operation::remove});
  cluster_.write(operation, name, operation == Operation::remove ? current : next);
}

void Traffic::reshape(Name name) {
  // Under a name that is not watched, nothing could tie the new UUID to the old restrictions.
  if (scenario_.is_sharded && name != unwatched && dice_.one_in(3)) return cluster_.reshard(name);
  if (dice_.one_in(12)) return cluster_.drop_database(names[name].database);
  const Name to = dice_.pick({users, orders, logs_a, logs_b, unwatched});
  const bool may_rename =
      name != extra && name != to && (may_rename_restricted_ || (name != users && name != orders));
  if (may_rename && !dice_.one_in(3)) return cluster_.rename(name, to);
  cluster_.drop(name);
}

Version Traffic::draw_version(const Table& table, Key key) {
  Version version{.key = key,
                  .id_is_double = dice_.one_in(10),
                  .rank = dice_.below(4),
                  .is_unfit = dice_.one_in(scenario_.bad_document_odds),
                  .is_poison = dice_.one_in(scenario_.bad_document_odds),
                  .has_secret = table.holds_secrets,
                  .padding = dice_.between(0, scenario_.most_padding)};
  const auto holds_slot = [&](std::size_t number) {
    return number != 0 && cluster_.version(number).slot == version.slot;
  };
  do {
    version.slot = dice_.below(key_count + 2);
  } while (std::ranges::any_of(table.documents, holds_slot));
  return version;
}

}  // namespace leafcutter::simulation
