#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <set>
#include <thread>

#include "ports/store.h"
#include "unit/outcomes.h"

namespace leafcutter {

/// What every Store promises. A `Place` is a new, empty home for state, with
/// `std::unique_ptr<Store> open(const std::string& pipeline)`. To inherit the suite:
///
///     INSTANTIATE_TYPED_TEST_SUITE_P(Name, StoreContract, Place);
template <class Place>
class StoreContract : public testing::Test {
 protected:
  static WallTime at(int milliseconds) { return WallTime(Duration(milliseconds)); }

  static ParkedKey key(const std::string& id, Parking why, std::optional<WallTime> due = {},
                       WallTime since = {}) {
    return {"sink", {"shop", "a.b"}, json_value(id), why, "reason", since, due};
  }

  static std::vector<std::int64_t> ids(Result<std::vector<ParkedKey>> keys) {
    std::vector<std::int64_t> numbers;
    for (const ParkedKey& one : must(std::move(keys)))
      numbers.push_back(one.id.view().as_integer());
    return numbers;
  }

  void park(const std::vector<ParkedKey>& keys) { must(store->park(keys)); }
  std::vector<ParkedKey> all_parked() { return must(store->parked("sink", 0, 100)); }

  std::pair<int, int> counts() {
    const ParkedCounts found = must(store->count_parked("sink"));
    return {static_cast<int>(found.rejects), static_cast<int>(found.pending)};
  }

  Place place;
  std::unique_ptr<Store> store = place.open("shop");
};

TYPED_TEST_SUITE_P(StoreContract);

TYPED_TEST_P(StoreContract, OneHolderHasTheLockOfANameUntilItIsGone) {
  const auto rival = this->place.open("shop");
  EXPECT_FALSE(must(rival->is_locked()));
  EXPECT_TRUE(must(this->store->try_lock()));
  EXPECT_FALSE(must(this->store->is_locked()));
  EXPECT_TRUE(must(rival->is_locked()));
  EXPECT_FALSE(must(rival->try_lock()));
  EXPECT_TRUE(must(this->place.open("other")->try_lock()));
  EXPECT_TRUE(must(rival->is_locked()));
  this->store.reset();
  EXPECT_TRUE(must(rival->try_lock()));
}

TYPED_TEST_P(StoreContract, EpochsOnlyRise) {
  EXPECT_EQ(must(this->store->raise_epoch(0)), 1);
  EXPECT_EQ(must(this->store->raise_epoch(10)), 10);
  EXPECT_EQ(must(this->place.open("shop")->raise_epoch(3)), 11);
}

TYPED_TEST_P(StoreContract, ThreadsAndConnectionsNeverShareAnEpoch) {
  std::array<std::vector<std::uint64_t>, 4> given;
  {
    const auto second = this->place.open("shop");
    std::vector<std::jthread> threads;
    for (auto& epochs : given) {
      Store* const used = threads.size() % 2 == 0 ? this->store.get() : second.get();
      threads.emplace_back([&epochs, used] {
        while (epochs.size() < 20) epochs.push_back(must(used->raise_epoch(0)));
      });
    }
  }
  std::set<std::uint64_t> distinct;
  for (const auto& epochs : given) distinct.insert(epochs.begin(), epochs.end());
  EXPECT_EQ(distinct.size(), 80);
}

TYPED_TEST_P(StoreContract, RecordsOfAnyBytesAreMergedOrReplacedAndOutliveTheStore) {
  const Record odd{std::string("\0\xff", 2), std::string("a\0b", 3)};
  must(this->store->save("sink", {{{"", ""}, {"k", "old"}, odd}}));
  must(this->store->save("sink", {{{"k", "new"}}}));
  this->store.reset();
  this->store = this->place.open("shop");
  EXPECT_THAT(must(this->store->load("sink")),
              testing::UnorderedElementsAre(Record{"", ""}, Record{"k", "new"}, odd));
  must(this->store->save("sink", {.records = {odd}, .replaces_all = true}));
  EXPECT_THAT(must(this->store->load("sink")), testing::ElementsAre(odd));
}

TYPED_TEST_P(StoreContract, NamesAndSinksSeeNothingOfEachOther) {
  must(this->store->save("sink", {{{"k", "v"}}}));
  this->park({this->key("1", Parking::refused, this->at(0))});
  must(this->store->request_resync({.sink = "sink"}));
  const auto other = this->place.open("other");
  for (const auto& [stranger, sink] : {std::pair(other.get(), "sink"), {this->store.get(), "b"}}) {
    EXPECT_TRUE(must(stranger->load(sink)).empty());
    EXPECT_TRUE(must(stranger->parked(sink, 0, 9)).empty());
    EXPECT_TRUE(must(stranger->due(sink, this->at(9), 9)).empty());
    EXPECT_EQ(must(stranger->count_parked(sink)).rejects, 0);
    must(stranger->save(sink, {.replaces_all = true}));
  }
  EXPECT_TRUE(must(other->resync_requests()).empty());
  EXPECT_EQ(must(this->store->load("sink")).size(), 1);
}

TYPED_TEST_P(StoreContract, AnIdHasOneDoubtAndOneOtherEntryHoweverItIsSpelt) {
  const ParkedKey last = this->key("5.0", Parking::repair, this->at(7), this->at(3));
  this->park({this->key("5", Parking::refused), this->key("5", Parking::doubt), last});
  EXPECT_EQ(this->all_parked().size(), 2);
  must(this->store->unpark({{this->key("5", Parking::doubt), this->key("6", Parking::refused)}}));
  const ParkedKey kept = this->all_parked().at(0);
  EXPECT_TRUE(
      std::tie(kept.sink, kept.collection, kept.id, kept.why, kept.reason, kept.since, kept.due) ==
      std::tie(last.sink, last.collection, last.id, last.why, last.reason, last.since, last.due));
  must(this->store->unpark({{this->key("5", Parking::refused)}}));
  EXPECT_TRUE(this->all_parked().empty());
}

TYPED_TEST_P(StoreContract, OnlyARepeatedConflictKeepsItsTimes) {
  this->park({this->key("1", Parking::conflict, this->at(5), this->at(1))});
  this->park({this->key("1", Parking::conflict, this->at(9), this->at(2))});
  EXPECT_EQ(this->all_parked().at(0).since, this->at(1));
  EXPECT_EQ(this->all_parked().at(0).due, this->at(5));
  this->park({this->key("1", Parking::refused, {}, this->at(3))});
  EXPECT_EQ(this->all_parked().at(0).since, this->at(3));
  EXPECT_FALSE(this->all_parked().at(0).due);
}

TYPED_TEST_P(StoreContract, DueKeysComeEarliestFirstAndCanBePutOff) {
  this->park({this->key("1", Parking::repair, this->at(30)), this->key("2", Parking::refused),
              this->key("3", Parking::doubt, this->at(10)),
              this->key("4", Parking::conflict, this->at(31))});
  EXPECT_THAT(this->ids(this->store->due("sink", this->at(30), 9)), testing::ElementsAre(3, 1));
  EXPECT_THAT(this->ids(this->store->due("sink", this->at(30), 1)), testing::ElementsAre(3));
  must(this->store->reschedule({{this->key("3", Parking::doubt, this->at(99)),
                                 this->key("8", Parking::repair, this->at(0))}}));
  must(this->store->make_due("sink", Parking::refused, this->at(20)));
  EXPECT_THAT(this->ids(this->store->due("sink", this->at(30), 9)), testing::ElementsAre(2, 1));
}

TYPED_TEST_P(StoreContract, CountsFollowEveryChange) {
  this->park({this->key("1", Parking::refused), this->key("2", Parking::conflict, this->at(0)),
              this->key("3", Parking::repair, this->at(0)),
              this->key("4", Parking::doubt, this->at(0))});
  EXPECT_EQ(this->counts(), std::pair(2, 1));
  must(this->store->make_due("sink", Parking::refused, this->at(0)));
  EXPECT_EQ(this->counts(), std::pair(2, 2));
  this->park({this->key("3", Parking::refused)});
  EXPECT_EQ(this->counts(), std::pair(3, 1));
  must(this->store->unpark(this->all_parked()));
  EXPECT_EQ(this->counts(), std::pair(0, 0));
}

TYPED_TEST_P(StoreContract, ParkedKeysComeInPages) {
  for (const char* id : {"7", "8", "9"}) this->park({this->key(id, Parking::refused)});
  EXPECT_THAT(this->ids(this->store->parked("sink", 0, 2)), testing::ElementsAre(7, 8));
  EXPECT_THAT(this->ids(this->store->parked("sink", this->all_parked().at(1).number, 2)),
              testing::ElementsAre(9));
}

TYPED_TEST_P(StoreContract, ResyncRequestsReachAnotherHolderAndNeverReuseANumber) {
  const auto command = this->place.open("shop");
  must(command->request_resync({.sink = "a"}));
  must(command->request_resync({.sink = "b", .collection = Namespace{"shop", "x.y"}}));
  const std::vector<ResyncRequest> first = must(this->store->resync_requests());
  ASSERT_EQ(first.size(), 2);
  EXPECT_FALSE(first[0].collection);
  EXPECT_EQ(first[1].collection, (Namespace{"shop", "x.y"}));
  must(this->store->remove_resync_request(first[1].number));
  must(command->request_resync({.sink = "c"}));
  const std::vector<ResyncRequest> second = must(this->store->resync_requests());
  ASSERT_EQ(second.size(), 2);
  EXPECT_EQ(second[1].sink, "c");
  EXPECT_GT(second[1].number, first[1].number);
}

TYPED_TEST_P(StoreContract, APauseLastsUntilResumedAndBelongsToOneName) {
  for (const char* sink : {"a", "a", "b/\xc3\xa9 $"}) must(this->store->set_paused(sink, true));
  must(this->store->set_paused("never paused", false));
  this->store.reset();
  this->store = this->place.open("shop");
  EXPECT_THAT(must(this->store->paused_sinks()), testing::ElementsAre("a", "b/\xc3\xa9 $"));
  const auto other = this->place.open("other");
  EXPECT_TRUE(must(other->paused_sinks()).empty());
  must(other->set_paused("b/\xc3\xa9 $", false));
  must(this->store->set_paused("a", false));
  EXPECT_THAT(must(this->store->paused_sinks()), testing::ElementsAre("b/\xc3\xa9 $"));
}

TYPED_TEST_P(StoreContract, ACommandWithoutTheLockReachesItsHolder) {
  ASSERT_TRUE(must(this->store->try_lock()));
  {
    const auto command = this->place.open("shop");
    must(command->park({{this->key("1", Parking::repair, this->at(0))}}));
    must(command->request_resync({.sink = "sink"}));
    must(command->set_paused("sink", true));
  }
  EXPECT_EQ(this->counts(), std::pair(0, 1));
  EXPECT_EQ(must(this->store->resync_requests()).size(), 1);
  EXPECT_THAT(must(this->store->paused_sinks()), testing::ElementsAre("sink"));
  EXPECT_TRUE(must(this->store->try_lock()));
  EXPECT_TRUE(must(this->place.open("shop")->is_locked()));
}

TYPED_TEST_P(StoreContract, NamesThatLookAlikeStayApart) {
  const std::vector<std::string> names{"a", "a/", "a%2f", "a.", "a0", "A", "a/head", "a b"};
  for (const std::string& name : names) must(this->store->save(name, {{{name, name}}}));
  for (const std::string& name : names) {
    EXPECT_THAT(must(this->store->load(name)), testing::ElementsAre(Record{name, name}));
    EXPECT_EQ(must(this->place.open(name)->raise_epoch(0)), 1);
  }
}

TYPED_TEST_P(StoreContract, IdsOfAnyTypeAndLengthComeBackExactly) {
  const std::string stem = '"' + std::string(20'000, 'x');
  std::vector<ParkedKey> keys;
  for (const std::string& id : std::vector<std::string>{
           stem + "a\"", stem + "b\"", R"("")", R"("5")", "5", "null", R"("a\u0000b")",
           R"({"$minKey": 1})", R"({"$maxKey": 1})", R"({"$numberDouble": "NaN"})",
           R"({"a": 1, "b": 2})", R"({"b": 2, "a": 1})", R"({"a.b": {"$x": 1}})",
           R"({"$binary": {"base64": "AP8=", "subType": "80"}})"}) {
    keys.push_back(this->key(id, Parking::refused));
  }
  this->park(keys);
  EXPECT_TRUE(std::ranges::equal(this->all_parked(), keys, {}, &ParkedKey::id, &ParkedKey::id));
  must(this->store->unpark(keys));
  EXPECT_TRUE(this->all_parked().empty());
}

TYPED_TEST_P(StoreContract, ManyKeysAndALargeCheckpointFitInOneCall) {
  std::vector<ParkedKey> keys;
  while (keys.size() < 2100)
    keys.push_back(this->key(std::to_string(keys.size()), Parking::refused));
  this->park(keys);
  must(this->store->make_due("sink", Parking::refused, this->at(1)));
  EXPECT_EQ(this->counts(), std::pair(2100, 2100));
  EXPECT_EQ(must(this->store->due("sink", this->at(1), SIZE_MAX)).size(), 2100);

  CheckpointUpdate update;
  for (char name = 'a'; name < 'r'; ++name)
    update.records.emplace_back(std::string(1, name), std::string(1 << 20, name));
  must(this->store->save("sink", update));
  EXPECT_TRUE(std::ranges::is_permutation(must(this->store->load("sink")), update.records));
}

REGISTER_TYPED_TEST_SUITE_P(
    StoreContract, OneHolderHasTheLockOfANameUntilItIsGone, EpochsOnlyRise,
    ThreadsAndConnectionsNeverShareAnEpoch, RecordsOfAnyBytesAreMergedOrReplacedAndOutliveTheStore,
    NamesAndSinksSeeNothingOfEachOther, AnIdHasOneDoubtAndOneOtherEntryHoweverItIsSpelt,
    OnlyARepeatedConflictKeepsItsTimes, DueKeysComeEarliestFirstAndCanBePutOff,
    CountsFollowEveryChange, ParkedKeysComeInPages,
    ResyncRequestsReachAnotherHolderAndNeverReuseANumber,
    APauseLastsUntilResumedAndBelongsToOneName, ACommandWithoutTheLockReachesItsHolder,
    NamesThatLookAlikeStayApart, IdsOfAnyTypeAndLengthComeBackExactly,
    ManyKeysAndALargeCheckpointFitInOneCall);

}  // namespace leafcutter
