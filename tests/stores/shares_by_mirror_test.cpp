#include "stores/shared_target.h"

/// What one kind of mirror must also get right when processes share a target.
namespace leafcutter {
namespace {

using testing::HasSubstr;

using SharesInMongo = SharesTest;

TEST_F(SharesInMongo, ATargetLosesItsDefaultCollationWhenItIsShared) {
  const auto caseless = bson::Builder().text("locale", "en").int32("strength", 2).finish();
  const std::string collection = Namespace::parse(target.name).collection;
  target.mongo_command(
      bson::Builder().text("create", collection).document("collation", caseless.view()));
  must(whole().claim(2));
  expect_failure(partition(1, 2).claim(3, caseless.view()), Cause::target_gone);

  Holder first = partition(1, 2);
  Holder second = partition(2, 2);
  must(first.claim(4, caseless.view()));
  must(second.claim(4, caseless.view()));
  must(first.put({R"("a")"}, 1));
  must(second.put({R"("A")"}, 2));
  EXPECT_EQ(contents(), (Contents{{R"("a")", 1}, {R"("A")", 2}}));
}

TEST_F(SharesInMongo, EveryPartitionMayBuildTheSameIndex) {
  const std::array indexes{bson::Builder().text("name", "by_v").open("key").int32("v", 1).finish()};
  race(3, [&](int number) {
    Holder each = partition(number, 3);
    must(each.claim(1));
    must(each.sink->build_indexes(each.route, indexes));
  });
  const auto listed = target.mongo_command(
      bson::Builder().text("listIndexes", Namespace::parse(target.name).collection));
  EXPECT_EQ(listed["cursor"]["firstBatch"]["1"]["name"].as_string(), "by_v");
}

using SharesInRedis = SharesTest;

TEST_F(SharesInRedis, EachPartitionLearnsOfAnotherTtl) {
  for (const int number : {1, 2}) {
    Holder each = partition(number, 2);
    must(each.claim(1));
    must(each.put({}, 0, {{{"head", "1"}}}));
  }
  std::get<RedisSinkConfig>(target.config.type).ttl = std::chrono::hours(1);
  must(partition(1, 2).claim(2));
  EXPECT_EQ(partition(1, 2).found.outdated, "");
  EXPECT_THAT(partition(2, 2).found.outdated, HasSubstr("ttl"));
}

TEST_F(SharesInRedis, AWorkerNoticesThatItsWritesWereSetBack) {
  Holder each = worker({0});
  must(each.claim(1));
  must(each.put({"0"}, 1));
  target.redis_command({"HINCRBY", fmt::format("_leafcutter:sink:{}:copy:w1", target.pipeline),
                        "transactions", "-1"});
  expect_failure(each.put({"0"}, 2), Cause::target_gone);
}

TEST_F(SharesInRedis, HoldersPutBackWhatWasEvictedThoughOneNeverKnewTheOther) {
  target.redis_command({"CONFIG", "SET", "maxmemory-policy", "allkeys-random"});
  Holder first = worker({0});
  must(first.claim(1));
  Holder second = worker({1});
  must(second.claim(2));
  must(second.put({R"("b")"}, 1));
  target.redis_command({"CONFIG", "SET", "maxmemory", "1"});
  while (target.redis_command({"DBSIZE"}) > 0) std::this_thread::yield();
  target.redis_command({"CONFIG", "SET", "maxmemory", "1gb"});

  must(first.put({}, 0));
  must(second.put({R"("b")"}, 2));
  must(first.put({"1"}, 2));
  EXPECT_EQ(contents(), (Contents{{"1", 2}, {R"("b")", 2}}));
  EXPECT_EQ(worker({0, 1}).found.part_epochs, (Epochs{1, 2}));
  target.redis_command({"CONFIG", "SET", "maxmemory-policy", "noeviction"});
}

class SharesInSearch : public SharesTest {
 protected:
  void map(const std::string& field, const std::string& type) {
    std::get<SearchSinkConfig>(target.config.type).mappings =
        fmt::format(R"({{"properties": {{"{}": {{"type": "{}"}}}}}})", field, type);
  }

  /// Fails unless the target has just one.
  [[nodiscard]] std::string only_index() const {
    const auto indexes = target.request("GET", '/' + target.name + "*");
    EXPECT_EQ(std::ranges::distance(indexes.view()), 1);
    return std::string((*indexes.view().begin()).name);
  }
};

TEST_F(SharesInSearch, NewMappingsAreAddedInPlaceAndEachPartitionLearnsOfThem) {
  must(partition(1, 2).claim(1));
  must(partition(2, 2).claim(1));
  const std::string index = only_index();
  map("added", "ip");
  Holder first = partition(1, 2);
  EXPECT_THAT(first.found.outdated, HasSubstr("mappings"));
  must(first.claim(2));
  must(first.sink->begin_resync(first.route));
  EXPECT_EQ(only_index(), index);
  must(first.sink->end_resync(first.route));
  const auto about = target.request("GET", '/' + index);
  EXPECT_EQ(about[index]["mappings"]["properties"]["added"]["type"].as_string(), "ip");
  EXPECT_EQ(partition(1, 2).found.outdated, "");
  EXPECT_THAT(partition(2, 2).found.outdated, HasSubstr("mappings"));

  map("added", "long");
  EXPECT_THAT(must_fail(partition(1, 2).claim(3)).text(), HasSubstr("is shared"));
  must(first.put({"1"}, 1));
}

TEST_F(SharesInSearch, ASwitchOfSchemeEndsARebuild) {
  Holder alone = whole();
  must(alone.claim(1));
  must(alone.put({"1"}, 1));
  const std::string index = only_index();
  must(alone.sink->begin_resync(alone.route));
  Holder first = partition(1, 2);
  must(first.claim(2));
  expect_failure(alone.sink->end_resync(alone.route), Cause::superseded);
  must(first.put({"2"}, 1));
  EXPECT_EQ(only_index(), index);
  EXPECT_EQ(contents(), (Contents{{"1", 1}, {"2", 1}}));
}

TEST_F(SharesInSearch, ALateWriteThatMeetsAHigherVersionIsNoReject) {
  Holder zombie = worker({0});
  must(zombie.claim(1));
  must(zombie.put({"1"}, 1));
  Holder heir = worker({0});
  must(heir.claim(2));
  must(heir.put({"1"}, 2));
  // As for a request that had passed the alias before it was removed.
  target.request("PUT", fmt::format("/{}/_alias/{}_Leafcutter_1_1_w1", only_index(), target.name));
  expect_failure(zombie.put({"1"}, 3), Cause::superseded);
  EXPECT_EQ(contents(), (Contents{{"1", 2}}));
}

TEST_F(SharesInSearch, ProcessesThatRaceForAnIndexWithoutAMarkAllGetIn) {
  target.request("PUT", '/' + target.name);
  race(4, [&](int number) {
    Holder each = partition(number, 4);
    EXPECT_EQ(each.found.tenancy, Tenancy::vacant);
    must(each.claim(number));
    must(each.put({std::to_string(number)}, 1));
  });
  for (const int number : {1, 2, 3, 4}) EXPECT_EQ(partition(number, 4).found.epoch, number);
  EXPECT_EQ(target.bookkeeping(), 5);
}

TEST_F(SharesInSearch, TheMarkHidesNothingFromASearchByPattern) {
  Holder each = partition(1, 2);
  must(each.claim(1));
  must(each.put({"1"}, 1));
  target.request("GET", '/' + target.name + "/_refresh");
  EXPECT_EQ(target.request("GET", '/' + target.name + "*/_count")["count"].as_integer(), 1);
}

}  // namespace
}  // namespace leafcutter
