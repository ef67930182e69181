#include <gtest/gtest.h>

#include "bson/builder.h"
#include "simulation/fake_scheduler.h"
#include "simulation/findings.h"
#include "simulation/schedule.h"
#include "simulation/seeds.h"

namespace leafcutter::simulation {
namespace {

void tamper(Site& site, Destination& destination, Name name, Key key, Findings& planted) {
  const SinkPlan& plan = destination.plan;
  Row& row = destination.targets[name].rows[key];
  if (!row.is_live()) {
    row = {std::make_shared<const bson::OwnedDocument>(Version{.key = key}.encode())};
    planted.insert(finding(plan.name, name, key, Mismatch::extra));
  } else if (site.world.dice.one_in(2)) {
    row = {};
    planted.insert(finding(plan.name, name, key, Mismatch::missing));
  } else {
    row.document = std::make_shared<const bson::OwnedDocument>(
        bson::Builder().splice(row.document->view()).int32("forged", 1).finish());
    planted.insert(finding(plan.name, name, key, Mismatch::different, {"forged"}));
  }
}

/// In sinks that hold exactly what the source has, so that each change is a difference.
Findings plant_differences(Site& site, Key first_key) {
  Findings planted;
  for (Destination& destination : site.destinations) {
    const SinkPlan& plan = destination.plan;
    if (!plan.is_in_file || !plan.shows_documents() || plan.deletes == Deletes::ignore ||
        plan.on_drop == OnDrop::keep)
      continue;
    for (const Name name : {users, orders, logs_a}) {
      const Key key = site.world.dice.between(first_key, key_count - 1);
      if (site.cluster.table(name).uuid.empty() || site.state.find({plan.name, name, key, false})) {
        continue;
      }
      tamper(site, destination, name, key, planted);
    }
  }
  return planted;
}

TEST(SimulatedVerify, FindsThePlantedDifferencesAndNoOthers) {
  for (const std::uint64_t seed : seeds(300)) {
    Site site(seed, Scenario::turbulent);
    Schedule schedule(site);
    schedule.storm(200);
    schedule.conclude();
    ASSERT_EQ(site.world.violation, std::nullopt) << how_to_replay(seed);
    const Findings planted = plant_differences(site, 0);
    ASSERT_EQ(run_verify(site, std::make_unique<FakeScheduler>(site.world)), planted)
        << how_to_replay(seed);
  }
}

TEST(SimulatedVerify, NeverTakesLagForADifference) {
  const auto without_rejects = [](Dice& dice) {
    Scenario scenario = Scenario::plain(dice);
    scenario.bad_document_odds = 0;
    for (SinkPlan& sink : scenario.sinks) sink.has_unique_index = false;
    scenario.written_keys = key_count - 4;
    scenario.write_odds = 8;
    return scenario;
  };
  for (const std::uint64_t seed : seeds(200)) {
    Site site(seed, without_rejects);
    Schedule schedule(site);
    schedule.follow();
    const Findings planted = plant_differences(site, site.scenario.written_keys);
    schedule.set_writing(true);
    ASSERT_EQ(run_verify(site, std::make_unique<FakeScheduler>(site.world)), planted)
        << how_to_replay(seed);
    ASSERT_EQ(site.world.violation, std::nullopt) << how_to_replay(seed);
  }
}

}  // namespace
}  // namespace leafcutter::simulation
