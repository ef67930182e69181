#include <gtest/gtest.h>

#include "simulation/seeds.h"
#include "simulation/workers/fleet.h"

namespace leafcutter::simulation {
namespace {

void expect_promises_kept(void (Fleet::*weather)(std::size_t), std::uint64_t count) {
  std::size_t failures = 0;
  for (const std::uint64_t seed : seeds(count)) {
    Fleet fleet(seed);
    (fleet.*weather)(fleet.world.dice.pick({200, 1000}));
    fleet.conclude();
    if (!fleet.world.violation) continue;
    ADD_FAILURE() << *fleet.world.violation << how_to_replay(seed);
    if (++failures == 10) return;
  }
}

TEST(Workers, AnOrderlyRebalanceRepeatsAndReordersNothing) {
  expect_promises_kept(&Fleet::cruise, 100);
}

TEST(Workers, TheCopyConvergesThroughCrashesFreezesCompactionAndLostTargets) {
  expect_promises_kept(&Fleet::storm, 500);
}

}  // namespace
}  // namespace leafcutter::simulation
