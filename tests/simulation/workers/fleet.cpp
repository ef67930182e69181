#include "simulation/workers/fleet.h"

#include "worker/verifier.h"

namespace leafcutter::simulation {

using namespace std::chrono_literals;

Fleet::Process::Process(Fleet& fleet, Patience patience)
    : link(fleet.world),
      config(fleet.config()),
      topics(link, fleet.broker_),
      store(link, fleet.state_),
      scheduler(std::in_place, fleet.world),
      wiring{{config,
              [this, &fleet](std::size_t) {
                return std::make_unique<SharedSink>(link, fleet.server_);
              },
              store, *scheduler, patience},
             topics,
             [this, &fleet](std::size_t) {
               return std::make_unique<FakeGroup>(link, fleet.coordinator_);
             },
             fmt::format("w{}", ++fleet.started_)} {}

Fleet::Fleet(std::uint64_t seed)
    : world(seed),
      memory_(world.dice.pick({32 * kibibyte, 64 * mebibyte})),
      batch_documents_(world.dice.pick<std::size_t>({1, 3, 5000})) {
  server_.commits = world.dice.one_in(2);
  server_.deletes = world.dice.pick({Deletes::hard, Deletes::hard, Deletes::soft});
}

Config Fleet::config() const {
  Config config{
      .name = "shop",
      .source = {.kafka = KafkaSourceConfig{.topics = {"shop.*"}}},
      .collections = {{.pattern = {{"shop", "*"}}, .exclude = {{"secret"}}, .optional = true}},
      .sinks = {{.name = "copy",
                 .deletes = server_.deletes,
                 .batch = {.documents = batch_documents_}}},
      .memory = memory_};
  if (hides_note_) config.collections.front().exclude.push_back({"note"});
  return config;
}

Fleet::Process* Fleet::start(bool once) {
  Process& process = processes_.emplace_back(*this, std::nullopt);
  process.is_running = true;
  auto start = worker::start_up(process.wiring, {*process.scheduler, std::nullopt}, once);
  process.is_running = false;
  if (start) {
    process.worker.emplace(process.wiring, *std::move(start));
  } else if (!process.link.is_dead()) {
    world.fail("a worker did not start: {}", start.error().text());
  }
  return &process;
}

void Fleet::step() {
  world.now += 5ms;
  for (Process& process : processes_) {
    if (process.is_running || !process.worker || process.link.is_dead() || world.dice.one_in(3)) {
      continue;
    }
    process.is_running = true;
    stack_.push_back(&process);
    process.worker->pump();
    process.scheduler->wait(world.now);
    stack_.pop_back();
    process.is_running = false;
  }
}

void Fleet::bury_the_dead() {
  std::erase_if(processes_, [&](Process& process) {
    if (!process.link.is_dead()) {
      if (!process.worker || !process.worker->outcome()) return false;
      if (const Result<>& outcome = *process.worker->outcome(); !outcome) {
        world.fail("a worker failed: {}", outcome.error().text());
      }
    }
    coordinator_.forget(&process.link);
    process.scheduler.reset();
    return true;
  });
}

void Fleet::write() {
  Dice& dice = world.dice;
  const Name name = dice.below(Broker::topic_count);
  const Key key = dice.below(key_count);
  if (has_bad_documents_ && dice.one_in(20)) return broker_.garble(name, key);
  if (dice.one_in(3)) return broker_.remove(name, key);
  broker_.put(name,
              {.key = key, .is_unfit = has_bad_documents_ && dice.one_in(15), .has_secret = true});
}

void Fleet::cruise(std::size_t steps) {
  server_.may_go_back = false;
  for (Topic& topic : broker_.topics) topic.tombstone_life = 24h;
  for (; steps > 0 && !world.violation; --steps) {
    if (world.dice.one_in(3)) write();
    if (processes_.size() < 3 && world.dice.one_in(60)) start(false);
    if (!processes_.empty() && world.dice.one_in(150)) processes_.front().worker->drain();
    step();
    bury_the_dead();
  }
}

/// In the middle of a call, for as long as the others need to take over.
void Fleet::freeze(Process& process) {
  log::debug("{} freezes", process.wiring.process);
  coordinator_.expel(&process.link);
  for (std::size_t left = world.dice.between(20, 200); left > 0; --left) {
    if (world.dice.one_in(3)) write();
    step();
  }
  log::debug("{} thaws", process.wiring.process);
}

void Fleet::stop_all() {
  for (Process& process : processes_) process.link.kill();
  bury_the_dead();
}

void Fleet::strike() {
  const Name name = world.dice.below(Broker::topic_count);
  switch (world.dice.below(9)) {
    case 0:
      log::debug("all stop, and the topics go on");
      stop_all();
      for (std::size_t left = 10; left > 0; --left) write();
      world.now += 15s;
      return broker_.compact();
    case 1:
      log::debug("the rules are tightened");
      stop_all();
      hides_note_ = true;
      return;
    case 2:
      log::debug("a target is dropped");
      stop_all();
      server_.contents.tables.at(name) = {};
      return;
    case 3:
      if (!server_.commits) return;
      log::debug("the sink is backed up, or restored");
      stop_all();
      if (backup_)
        server_.contents = *std::exchange(backup_, std::nullopt);
      else
        backup_ = server_.contents;
      return;
    case 4:
      return broker_.recreate(name);
    case 5:
      log::debug("the group's offsets expire");
      stop_all();
      return coordinator_.committed.clear();
    case 6: {
      log::debug("a resync is asked for");
      Link link(world);
      FakeStore store(link, state_);
      std::ignore = worker::Requests::add(store, config().sinks.front(), {}, world.wall_time());
      return;
    }
    default:
      return broker_.compact();
  }
}

void Fleet::storm(std::size_t steps) {
  Dice& dice = world.dice;
  has_bad_documents_ = dice.one_in(2);
  world.odds = {.error = dice.pick<std::size_t>({0, 15, 60}),
                .crash = dice.pick<std::size_t>({0, 150, 600})};
  world.meanwhile = [&] {
    if (dice.one_in(10)) write();
    if (stack_.size() == 1 && dice.one_in(150)) freeze(*stack_.back());
  };
  for (; steps > 0 && !world.violation; --steps) {
    if (dice.one_in(4)) write();
    if (processes_.size() < 3 && dice.one_in(20)) start(false);
    if (dice.one_in(120)) strike();
    step();
    bury_the_dead();
  }
  world.meanwhile = [] {};
  world.odds = {};
}

void Fleet::conclude() {
  // Else `--once` might take the offsets of a topic that has just been replaced for this one's.
  for (Process& process : processes_) {
    if (process.worker) process.worker->drain();
  }
  const auto run_until_all_have_ended = [&] {
    for (const Instant limit = world.now + 5min; !processes_.empty() && !world.violation;) {
      step();
      bury_the_dead();
      if (world.now > limit) world.fail("a worker does not end");
    }
  };
  run_until_all_have_ended();
  start(true);
  run_until_all_have_ended();
  for (Name name = 0; name < Broker::topic_count; ++name) {
    for (Key key = 0; key < key_count; ++key) judge(name, key);
  }
  if (!world.violation) judge_by_verify();
  stop_all();
}

void Fleet::judge(Name name, Key key) {
  const Row& row = server_.contents.tables.at(name).rows.at(key);
  const std::optional<Version>& truth = broker_.truth.at(name).at(key);
  const std::string what = fmt::format("{}/{}", names.at(name).collection, key);
  if (hides_note_ && row.document && (*row.document)["note"] && server_.deletes == Deletes::soft) {
    world.fail("{} keeps a field that is excluded now", what);
  }
  if (broker_.is_garbled.at(name).at(key) || (truth && truth->is_unfit)) {
    if (state_.find({"copy", name, key, false}) == nullptr) world.fail("{} is not parked", what);
  } else if (row.is_live() != truth.has_value()) {
    world.fail("{} is {}", what, truth ? "missing" : "extra");
  } else if (truth && row.field("version") != truth->number) {
    world.fail("{} has version {}, not {}", what, row.field("version"), truth->number);
  }
}

/// With one document taken away, that and the parked ones are all that `verify` may find.
void Fleet::judge_by_verify() {
  const Key lost = world.dice.below(key_count);
  Row& row = server_.contents.tables.at(users).rows.at(lost);
  const bool is_planted = std::exchange(row, {}).is_live();
  bool is_found = false;
  const auto collect = [&](std::span<const Difference> differences) -> Result<> {
    for (const Difference& each : differences) {
      const Name name = name_of(each.binding->route.source);
      const Key key = key_of(each.id.view());
      if (name == users && key == lost) {
        is_found = true;
      } else if (state_.find({"copy", name, key, false}) == nullptr) {
        world.fail("verify takes {}/{} for different", names.at(name).collection, key);
      }
    }
    return {};
  };
  Process process(*this, std::nullopt);
  if (!worker::verify(process.wiring, collect, [](const std::optional<Progress>&) {})) {
    world.fail("verify failed");
  }
  if (is_planted && !is_found) world.fail("verify missed a lost document");
}

}  // namespace leafcutter::simulation
