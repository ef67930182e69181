#include "simulation/mishaps.h"

namespace leafcutter::simulation {

using namespace std::chrono_literals;

void Mishaps::strike_running() {
  if (dice_.one_in(400)) {
    any_destination().down_until = site_.world.now + Duration(dice_.below(4000));
  }
  if (dice_.one_in(300)) {
    const std::string& sink = any_destination().plan.name;
    if (site_.state.paused.erase(sink) == 0) site_.state.paused.insert(sink);
    log::debug("mishap: {} is paused or resumed", sink);
  }
  if (dice_.one_in(1500)) any_destination().is_broken = true;
  if (scenario_.forgets && dice_.one_in(600)) roll_oplog_over();
  if (scenario_.meddles && dice_.one_in(150)) meddle();
}

void Mishaps::strike_stopped() {
  if (scenario_.forgets && dice_.one_in(4)) roll_oplog_over();
  if (scenario_.forgets && dice_.one_in(6)) lose_state();
  if (scenario_.reconfigures && dice_.one_in(2)) reconfigure();
  if (scenario_.meddles && dice_.one_in(4)) meddle();
}

Destination& Mishaps::any_destination() {
  return site_.destinations[dice_.below(site_.destinations.size())];
}

void Mishaps::roll_oplog_over() {
  site_.cluster.forget_before({site_.cluster.now().ticks - dice_.below(5)});
  ++rollovers_;
  log::debug("mishap: the oplog starts at {}", site_.cluster.oldest().ticks);
}

void Mishaps::lose_state() {
  log::debug("mishap: the state is lost");
  // It takes a while, so the clock is ahead of the epochs and no request is on its way.
  site_.world.now += 1min;
  site_.deliver_all_delayed();
  site_.state = {};
  for (Destination& destination : site_.destinations) {
    // Nothing tells a webhook's past, so its receiver starts afresh too.
    if (destination.plan.kind == SinkKind::webhook) destination.targets = {};
  }
  needs_start_up_ = true;
}

void Mishaps::reconfigure() {
  needs_start_up_ = true;
  switch (dice_.below(4)) {
    case 0:
      scenario_.least_rank = dice_.below(3);
      return log::debug("mishap: orders need rank {}", scenario_.least_rank);
    case 1:
      scenario_.hides_note = !scenario_.hides_note;
      return log::debug("mishap: notes are hidden: {}", scenario_.hides_note);
    case 2:
      scenario_.watches_extra = !scenario_.watches_extra;
      return log::debug("mishap: items are watched: {}", scenario_.watches_extra);
    default:
      SinkPlan& sink = scenario_.sinks.back();
      sink.is_in_file = !sink.is_in_file;
      return log::debug("mishap: {} is in the file: {}", sink.name, sink.is_in_file);
  }
}

void Mishaps::meddle() {
  Destination& destination = any_destination();
  const std::string& sink = destination.plan.name;
  const Name name = dice_.pick({users, orders, logs_a, logs_b});
  Target& target = destination.targets[name];
  if (dice_.one_in(3)) {
    log::debug("mishap: a resync of {} is asked for", sink);
    return site_.state.request({sink, dice_.one_in(2) ? std::optional(names[name]) : std::nullopt});
  }
  if (!destination.plan.shows_documents()) return;
  if (dice_.one_in(3)) {
    log::debug("mishap: {} is removed from {}", names[name].collection, sink);
    target = {};
    needs_start_up_ = true;
    return;
  }
  if (target.incarnation == 0) return;
  const Key key = dice_.below(key_count);
  log::debug("mishap: {}/{} is tampered with in {}", names[name].collection, key, sink);
  target.rows[key] = {};
  if (!destination.plan.retains() && dice_.one_in(2)) {
    const Version forged{.key = key, .slot = 2 * key_count + key};
    target.rows[key].document = std::make_shared<const bson::OwnedDocument>(forged.encode());
  }
  const WallTime now = site_.world.wall_time();
  site_.state.park({sink, names[name], id_of(key), Parking::repair, {}, now, now});
}

}  // namespace leafcutter::simulation
