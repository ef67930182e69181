#include <latch>

#include "stores/shared_target.h"

/// What every mirror promises to processes that share a target.
namespace leafcutter {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Shares = SharesTest;
using SharesWithCheckpoints = SharesTest;

TEST_F(Shares, PartitionsWriteSideBySideAndARestartShutsOutOnlyItsPredecessor) {
  Holder first = partition(1, 2);
  must(first.claim(7));
  must(first.put({"1"}, 1));
  Holder second = partition(2, 2);
  EXPECT_EQ(second.found.tenancy, Tenancy::vacant);
  must(second.claim(7));
  must(second.put({"2"}, 1));

  Holder restarted = partition(1, 2);
  EXPECT_EQ(restarted.found.tenancy, Tenancy::ours);
  EXPECT_EQ(restarted.found.epoch, 7);
  must(restarted.claim(9));
  must(restarted.put({"1"}, 2));
  expect_failure(first.put({"1", "3"}, 3), Cause::superseded);
  must(second.put({"2"}, 4));
  EXPECT_EQ(contents(), (Contents{{"1", 2}, {"2", 4}}));
  EXPECT_EQ(partition(2, 2).found.epoch, 7);
}

TEST_F(Shares, AWorkerThatLosesOnePartWritesNothingMore) {
  Holder zombie = worker({0, 1});
  Holder bystander = worker({2});
  must(zombie.claim(5));
  must(bystander.claim(20));
  must(zombie.put({"0", "1"}, 1));

  Holder heir = worker({1, 3});
  EXPECT_EQ(heir.found.tenancy, Tenancy::ours);
  EXPECT_EQ(heir.found.part_epochs, (Epochs{5, 0}));
  EXPECT_EQ(heir.found.highest_epoch, 5);
  expect_failure(worker({1}).claim(5), Cause::superseded);
  must(zombie.put({"0"}, 2));
  must(heir.claim(6));
  must(heir.put({"1"}, 3));

  expect_failure(zombie.put({"0", "1"}, 9), Cause::superseded);
  expect_failure(zombie.sink->claim(zombie.route, {}), Cause::superseded);
  must(bystander.put({"2"}, 1));
  EXPECT_EQ(contents(), (Contents{{"0", 2}, {"1", 3}, {"2", 1}}));
  EXPECT_EQ(worker({0, 1, 2, 3}).found.part_epochs, (Epochs{5, 6, 20, 6}));
}

TEST_F(Shares, ClaimingAnotherTargetDoesNotLetAZombieBackIn) {
  Holder zombie = worker({0});
  must(zombie.claim(5));
  must(worker({0}).claim(6));
  Route other = zombie.route;
  other.target += "x";
  must(zombie.sink->inspect(other));
  std::ignore = zombie.sink->claim(other, {});
  expect_failure(zombie.put({"0"}, 1), Cause::superseded);
  EXPECT_THAT(contents(), IsEmpty());
}

TEST_F(Shares, AnotherSchemeShutsOutAllAndGoingBackShowsAMissedRun) {
  Holder alone = whole();
  must(alone.claim(50));
  must(alone.put({"1", "2"}, 1));
  Holder first = partition(1, 2);
  must(first.claim(51));
  expect_failure(alone.put({"2"}, 9), Cause::superseded);

  Holder second = partition(2, 2);
  EXPECT_EQ(second.found.tenancy, Tenancy::ours);
  EXPECT_EQ(second.found.epoch, 0);
  EXPECT_EQ(second.found.highest_epoch, 50);
  expect_failure(partition(2, 2).claim(50), Cause::superseded);
  must(second.claim(60));
  must(second.put({"2"}, 2));

  Holder again = whole();
  EXPECT_EQ(again.found.epoch, 0);
  EXPECT_EQ(again.found.highest_epoch, 60);
  must(again.claim(61));
  must(again.put({"2"}, 3));
  expect_failure(first.put({"1"}, 9), Cause::superseded);
  expect_failure(second.put({"2"}, 9), Cause::superseded);
  EXPECT_EQ(contents(), (Contents{{"1", 1}, {"2", 3}}));
}

TEST_F(Shares, ProcessesThatRaceToCreateATargetAgreeOnItsKeys) {
  const std::array<std::string, 4> ids{"5", R"("5")", "6", R"("6")"};
  std::latch claimed(4);
  race(4, [&](int number) {
    Holder each = partition(number, 4);
    EXPECT_EQ(each.found.tenancy, Tenancy::vacant);
    const Result<> outcome = each.claim(10 + (number % 2));
    claimed.arrive_and_wait();
    must(outcome);
    must(each.put({ids.at(number - 1)}, number));
  });
  EXPECT_EQ(contents(), (Contents{{ids[0], 1}, {ids[1], 2}, {ids[2], 3}, {ids[3], 4}}));
}

TEST_F(Shares, AHolderThatHasWrittenNothingListsTheKeysOfTheOthers) {
  Holder idle = partition(1, 2);
  Holder busy = partition(2, 2);
  must(idle.claim(1));
  must(busy.claim(1));
  must(busy.put({"5"}, 1));
  EXPECT_EQ(idle.contents(), (Contents{{"5", 1}}));
}

TEST_F(Shares, EachHolderNoticesADropAlsoAfterAnotherHasMadeTheTargetAgain) {
  Holder first = partition(1, 2);
  Holder second = partition(2, 2);
  must(first.claim(5));
  must(second.claim(5));
  must(first.put({"1"}, 1));
  must(second.put({"2"}, 1));
  target.drop();
  expect_failure(first.put({"1"}, 2), Cause::target_gone);

  Holder restarted = partition(1, 2);
  EXPECT_EQ(restarted.found.tenancy, Tenancy::vacant);
  must(restarted.claim(6));
  must(restarted.put({"1"}, 3));
  expect_failure(second.put({"2"}, 2), Cause::target_gone);
  EXPECT_EQ(partition(2, 2).found.tenancy, Tenancy::vacant);
  EXPECT_EQ(contents(), (Contents{{"1", 3}}));
}

TEST_F(Shares, AClaimDoesNotCoverUpADropSinceTheInspection) {
  must(worker({0}).claim(1));
  Holder late = worker({0});
  target.drop();
  must(worker({1}).claim(2));
  expect_failure(late.claim(2), Cause::target_gone);
}

TEST_F(Shares, RebalancesLeaveNothingBehindAndDisturbNoBystander) {
  constexpr int rounds = 4;
  Holder bystander = worker({9});
  must(bystander.claim(1));
  must(bystander.put({"9"}, 1));
  must(worker({0, 1}).claim(1));
  const std::size_t before = target.bookkeeping();
  std::atomic<bool> is_over = false;
  race(2, [&](int number) {
    while (number == 1 && !is_over) must(bystander.put({"9"}, 1));
    for (std::uint64_t round = 1; number == 2 && round <= rounds; ++round) {
      EXPECT_TRUE(worker({0}).claim(2 * round));
      EXPECT_FALSE(worker({0, 1}).claim(2 * round));
      EXPECT_TRUE(worker({0, 1}).claim((2 * round) + 1));
    }
    is_over = true;
  });
  EXPECT_EQ(target.bookkeeping(), before);
}

TEST_F(Shares, OfWorkersThatRaceForOnePartOnlyTheLatestCanWrite) {
  std::latch claimed(4);
  race(4, [&](int number) {
    Holder each = worker({0});
    Result<> outcome = each.claim(number);
    claimed.arrive_and_wait();
    if (outcome) outcome = each.put({std::to_string(number)}, 1);
    if (number < 4) expect_failure(outcome, Cause::superseded);
  });
  EXPECT_EQ(contents(), (Contents{{"4", 1}}));
}

TEST_F(Shares, ProcessesThatRaceToAdoptATargetEachResyncTheirPart) {
  Holder stranger = whole();
  must(stranger.claim(1));
  must(stranger.put({"1", "2", "3"}, 1));
  target.pipeline += "other";
  target.config.adopt = true;
  race(3, [&](int number) {
    Holder each = partition(number, 4);
    EXPECT_EQ(each.found.tenancy, Tenancy::adopted);
    EXPECT_EQ(each.found.epoch, 0);
    must(each.claim(1 + number));
    must(each.put({std::to_string(number)}, 2));
  });
  EXPECT_EQ(contents(), (Contents{{"1", 2}, {"2", 2}, {"3", 2}}));
  EXPECT_EQ(partition(3, 4).found.tenancy, Tenancy::ours);
  EXPECT_EQ(partition(4, 4).found.tenancy, Tenancy::adopted);
}

TEST_F(SharesWithCheckpoints, EachPartitionHasItsOwn) {
  for (const int number : {1, 2}) {
    Holder each = partition(number, 2);
    must(each.claim(1));
    must(each.put({}, 0, {{{"head", std::to_string(number)}}, true}));
  }
  EXPECT_THAT(partition(1, 2).facts.checkpoint.value(), ElementsAre(Record{"head", "1"}));
  EXPECT_THAT(whole().facts.checkpoint.value(), IsEmpty());
}

TEST_F(SharesWithCheckpoints, WorkersHaveOneWhichAZombieCannotMove) {
  Holder zombie = worker({0});
  Holder bystander = worker({1});
  must(zombie.claim(1));
  must(bystander.claim(1));
  must(zombie.put({"0"}, 1, {{{"0", "a"}}}));
  must(bystander.put({"1"}, 1, {{{"1", "b"}}}));
  must(worker({0}).claim(2));
  expect_failure(zombie.put({}, 0, {{{"0", "late"}}}), Cause::superseded);
  const Holder next = worker({0, 1});
  EXPECT_THAT(next.facts.checkpoint.value(), ElementsAre(Record{"0", "a"}, Record{"1", "b"}));
  EXPECT_EQ(next.found.outdated, "");
}

}  // namespace
}  // namespace leafcutter
