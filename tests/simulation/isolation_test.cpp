#include <gtest/gtest.h>

#include "simulation/schedule.h"
#include "simulation/seeds.h"

namespace leafcutter::simulation {
namespace {

using namespace std::chrono_literals;

Scenario crowded(Dice& dice) {
  Scenario scenario = Scenario::plain(dice);
  while (scenario.sinks.size() < 3) scenario = Scenario::plain(dice);
  scenario.memory = 128 * kibibyte;
  scenario.most_padding = 2 * kibibyte;
  scenario.odds.crash = 0;
  return scenario;
}

TEST(SimulatedIsolation, SinksThatAreDownHoldBackNoOtherAndRejoin) {
  for (const std::uint64_t seed : seeds(100)) {
    Site site(seed, crowded);
    Dice& dice = site.world.dice;
    Schedule schedule(site);
    const bool is_down_at_start = dice.one_in(2);
    if (!is_down_at_start) schedule.follow();
    site.destinations[0].down_until = site.world.now + 24h;
    if (dice.one_in(2)) site.state.paused.insert(site.destinations[1].plan.name);
    if (is_down_at_start) schedule.follow();
    schedule.write_and_catch_up(400);
    site.destinations[0].down_until = {};
    site.state.paused.clear();
    schedule.write_and_catch_up(100);
    schedule.await_one_convoy();
    schedule.write_and_catch_up(50);
    schedule.conclude();
    ASSERT_EQ(site.world.violation, std::nullopt) << how_to_replay(seed);
  }
}

}  // namespace
}  // namespace leafcutter::simulation
