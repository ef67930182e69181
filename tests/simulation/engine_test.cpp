#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "simulation/schedule.h"
#include "simulation/seeds.h"

namespace leafcutter::simulation {
namespace {

using namespace std::chrono_literals;

void play(Site& site) {
  Schedule schedule(site);
  schedule.storm(site.world.dice.pick({60, 200, 500}));
  schedule.conclude();
}

void expect_promises_kept(Scenario (*draw)(Dice&), std::uint64_t count) {
  std::size_t failures = 0;
  for (const std::uint64_t seed : seeds(count)) {
    Site site(seed, draw);
    play(site);
    if (!site.world.violation) continue;
    ADD_FAILURE() << *site.world.violation << how_to_replay(seed);
    if (++failures == 10) return;
  }
}

/// The first promise that the flaw breaks.
std::string consequence_of(Flaw flaw) {
  log::set_level(log::Level::off);
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Site site(seed, Scenario::plain);
    site.world.flaw = flaw;
    play(site);
    if (site.world.violation) return *site.world.violation;
  }
  return "none";
}

TEST(Simulation, NothingIsLostThroughCrashesAndFaultsWithoutAnyResync) {
  expect_promises_kept(Scenario::plain, 2000);
}

TEST(Simulation, TheCopyConvergesThroughDropsRenamesResyncsAndLostState) {
  expect_promises_kept(Scenario::turbulent, 1000);
}

TEST(Simulation, AStalledSinkHoldsNoMoreThanTheBudget) {
  const auto bulky = [](Dice& dice) {
    Scenario scenario = Scenario::plain(dice);
    scenario.memory = mebibyte;
    scenario.most_padding = 32 * kibibyte;
    scenario.events_per_batch = 5000;
    scenario.write_odds = 5;
    scenario.odds = {};
    return scenario;
  };
  for (const std::uint64_t seed : seeds(20)) {
    Site site(seed, bulky);
    Schedule schedule(site);
    schedule.follow();
    site.destinations.front().down_until = site.world.now + 20s;
    schedule.storm(300);
    schedule.conclude();
    ASSERT_EQ(site.world.violation, std::nullopt) << how_to_replay(seed);
  }
}

TEST(Simulation, ASeedDeterminesItsSchedule) {
  for (const std::uint64_t seed : seeds(20)) {
    Site first(seed, Scenario::turbulent);
    Site second(seed, Scenario::turbulent);
    play(first);
    play(second);
    ASSERT_EQ(first.world.now, second.world.now) << how_to_replay(seed);
    ASSERT_EQ(first.cluster.now(), second.cluster.now()) << how_to_replay(seed);
  }
}

TEST(Simulation, FailsIfASinkAcknowledgesBeforeItIsDurable) {
  EXPECT_THAT(consequence_of(Flaw::sink_acknowledges_early), testing::HasSubstr("in the source"));
}

TEST(Simulation, FailsIfTheCheckpointIsSavedEarly) {
  EXPECT_THAT(consequence_of(Flaw::store_saves_position_read), testing::HasSubstr("in the source"));
}

TEST(Simulation, FailsIfTheCopyIgnoresTouchedKeys) {
  EXPECT_THAT(consequence_of(Flaw::touched_keys_ignored), testing::HasSubstr("in the source"));
}

}  // namespace
}  // namespace leafcutter::simulation
