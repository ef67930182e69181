#include <gtest/gtest.h>

#include "engine/thread_scheduler.h"
#include "simulation/findings.h"
#include "simulation/judge.h"
#include "simulation/process.h"

namespace leafcutter::simulation {
namespace {

Scenario every_kind_of_sink(Dice& dice) {
  Scenario scenario = Scenario::plain(dice);
  scenario.reshapes = true;
  scenario.sinks.clear();
  for (const SinkKind kind : {SinkKind::fenced, SinkKind::committing, SinkKind::unfenced}) {
    scenario.sinks.push_back({.name = "s" + std::to_string(scenario.sinks.size()),
                              .kind = kind,
                              .batch = {.documents = 2}});
  }
  return scenario;
}

/// Ends once the source's time is past `until`, by draining or as if it were killed.
void run_under_writes(Site& site, ClusterTime until, bool drains) {
  const auto is_over = [&] {
    const std::scoped_lock lock(site.world.mutex);
    return site.cluster.now() > until;
  };
  Process process(site, std::make_unique<ThreadScheduler>());
  ASSERT_TRUE(process.start(false));
  while (!is_over() && !process.engine->outcome()) process.step();
  process.engine->drain();
  while (drains && !process.engine->outcome()) process.step();
  EXPECT_TRUE(process.engine->outcome().value_or(Result<>()));
}

void run_once(Site& site) {
  Process process(site, std::make_unique<ThreadScheduler>());
  ASSERT_TRUE(process.start(true));
  while (!process.engine->outcome()) process.step();
  EXPECT_TRUE(*process.engine->outcome());
}

TEST(ThreadedEngine, ConvergesAndVerifiesOnRealThreads) {
  log::set_level(log::Level::off);
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    Site site(seed, every_kind_of_sink);
    World& world = site.world;
    world.odds.error = 200;
    world.meanwhile = [&] {
      if (world.dice.one_in(4)) site.traffic.act();
    };
    for (const bool drains : {false, true}) {
      run_under_writes(site, {site.cluster.now().ticks + 300}, drains);
    }
    world.odds = {};
    world.meanwhile = [] {};
    run_once(site);
    for (const Destination& destination : site.destinations) judge_copy(site, destination);
    EXPECT_EQ(world.violation, std::nullopt);
    EXPECT_EQ(run_verify(site, std::make_unique<ThreadScheduler>()), Findings());
  }
}

}  // namespace
}  // namespace leafcutter::simulation
