#include <fmt/format.h>

#include "state/sqlite_store.h"
#include "stores/server.h"
#include "unit/scratch_folder.h"
#include "unit/store_contract.h"

namespace leafcutter {

INSTANTIATE_TYPED_TEST_SUITE_P(OnServer, StoreContract, Server);

namespace {

using namespace std::chrono_literals;
using server_state::Entries;
using testing::HasSubstr;

class ServerStore : public StoreContract<Server> {
 protected:
  /// Its lease is short. It reads and writes through `faults`.
  std::unique_ptr<Store> open_unreliable() {
    return server_state::make_store(std::make_unique<UnreliableTable>(place.table("shop"), faults),
                                    400ms);
  }

  void wait_for_expiry() {
    while (must(store->is_locked())) std::this_thread::sleep_for(20ms);
  }

  Entries snapshot() { return must(table->scan("", "~", 1000)); }

  /// As a backup would, behind every store's back.
  void restore(const Entries& wanted) {
    const Entries now = snapshot();
    server_state::Commit commit{.old_head = now.at("head"), .new_head = wanted.at("head")};
    for (const auto& [key, value] : now) commit.writes[key] = std::nullopt;
    for (const auto& [key, value] : wanted) commit.writes[key] = value;
    commit.writes.erase("head");
    ASSERT_TRUE(must(table->commit(commit)));
  }

  static void expect_halt(const Error& error, const std::string& words) {
    EXPECT_EQ(error.remedy, Remedy::halt);
    EXPECT_THAT(error.message, HasSubstr(words));
  }

  UnreliableTable::Faults faults;
  std::unique_ptr<server_state::Table> table = place.table("shop");
};

TEST_F(ServerStore, ASilentHolderIsSucceededAndThenChangesNothing) {
  const auto old = open_unreliable();
  ASSERT_TRUE(must(old->try_lock()));
  faults.is_cut_off = true;
  // A renewal that was under way counts as a sign of life, once.
  ASSERT_TRUE(must(store->try_lock()) || must(store->try_lock()));
  faults.is_cut_off = false;

  expect_halt(must_fail(old->save("sink", {{{"k", "v"}}})), "lost its lease");
  expect_halt(must_fail(old->raise_epoch(0)), "lost its lease");
  EXPECT_TRUE(must(store->load("sink")).empty());
  store.reset();
  expect_halt(must_fail(old->raise_epoch(0)), "lost its lease");
}

TEST_F(ServerStore, AFormerHolderDoesNotReleaseItsSuccessorsLease) {
  auto old = open_unreliable();
  ASSERT_TRUE(must(old->try_lock()));
  faults.is_cut_off = true;
  ASSERT_TRUE(must(store->try_lock()) || must(store->try_lock()));
  faults.is_cut_off = false;
  old.reset();
  EXPECT_TRUE(must(place.open("shop")->is_locked()));
}

TEST_F(ServerStore, AHolderThatNobodySucceededGoesOnAfterAnOutage) {
  const auto holder = open_unreliable();
  ASSERT_TRUE(must(holder->try_lock()));
  faults.is_cut_off = true;
  wait_for_expiry();
  faults.is_cut_off = false;
  EXPECT_EQ(must(holder->raise_epoch(0)), 1);
}

TEST_F(ServerStore, ABidderThatMetTheOutageTooWatchesATermBeforeItTakesOver) {
  const auto holder = open_unreliable();
  ASSERT_TRUE(must(holder->try_lock()));
  UnreliableTable::Faults own;
  const auto bidder =
      server_state::make_store(std::make_unique<UnreliableTable>(place.table("shop"), own), 60s);
  faults.is_cut_off = own.is_cut_off = true;
  wait_for_expiry();
  EXPECT_EQ(must_fail(bidder->try_lock()).remedy, Remedy::retry);

  own.is_cut_off = false;
  const std::jthread comes_back_later([&] {
    std::this_thread::sleep_for(300ms);
    faults.is_cut_off = false;
  });
  EXPECT_FALSE(must(bidder->try_lock()));
  EXPECT_EQ(must(holder->raise_epoch(0)), 1);
}

TEST_F(ServerStore, ALostReplyCostsNeitherTheLeaseNorTheCounts) {
  const auto holder = open_unreliable();
  faults.loses_a_reply = true;
  EXPECT_EQ(must_fail(holder->try_lock()).remedy, Remedy::retry);
  const std::vector keys{key("1", Parking::refused)};
  faults.loses_a_reply = true;
  EXPECT_EQ(must_fail(holder->park(keys)).remedy, Remedy::retry);
  must(holder->park(keys));
  EXPECT_TRUE(must(holder->try_lock()));
  EXPECT_EQ(counts(), std::pair(1, 0));
}

TEST_F(ServerStore, AHolderStopsWhenTheStateGoesBackInTime) {
  ASSERT_TRUE(must(store->try_lock()));
  const Entries earlier = snapshot();
  park({key("1", Parking::refused)});
  const Entries now = snapshot();
  server_state::Commit back{.old_head = now.at("head"), .new_head = earlier.at("head")};
  // The holder may renew at any moment.
  while (!must(table->commit(back))) back.old_head = snapshot().at("head");
  // Commits by others do not hide it.
  for (const bool paused : {true, false, true}) must(place.open("shop")->set_paused("a", paused));

  expect_halt(must_fail(store->save("sink", {{{"k", "v"}}})), "gone back in time");
}

TEST_F(ServerStore, TheLossOfAnyEntryIsRefused) {
  must(store->save("sink", {{{"a", "1"}, {"b", "2"}}}));
  park({key("1", Parking::refused, at(1))});
  const Entries whole = snapshot();
  ASSERT_EQ(whole.size(), 6);
  for (const auto& [lost, value] : whole) {
    if (lost == "head") continue;
    Entries rest = whole;
    rest.erase(lost);
    restore(rest);
    expect_halt(must_fail(store->try_lock()), "damaged");
  }
}

TEST_F(ServerStore, DamageToAnyEntryIsRefusedWhenItIsRead) {
  must(store->save("sink", {{{"a", "1"}}}));
  park({key("1", Parking::refused, at(1))});
  const Entries whole = snapshot();
  for (const auto& [spoilt, value] : whole) {
    Entries damaged = whole;
    damaged[spoilt] = value.substr(0, value.size() / 2);
    restore(damaged);
    const auto read = store->load("sink")
                          .and_then([&](const auto&) { return store->parked("sink", 0, 9); })
                          .and_then([&](const auto&) { return store->due("sink", at(1), 9); });
    expect_halt(must_fail(read), "damaged");
  }
}

TEST_F(ServerStore, AReaderNeverSeesHalfASave) {
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (int round = 0; round < 30; ++round) {
      const std::string value = std::to_string(round);
      must(store->save("sink", {{{"a", value}, {"b", value}}}));
    }
    is_done = true;
  });
  for (const auto reader = place.open("shop"); !is_done;) {
    const std::vector<Record> records = must(reader->load("sink"));
    EXPECT_TRUE(records.empty() || records.at(0).value == records.at(1).value);
  }
}

/// All that a store says of its parked keys, but for their numbers.
std::string describe(Store& store, WallTime now) {
  const ParkedCounts counts = must(store.count_parked("sink"));
  std::string text = fmt::format("{} {}\n", counts.rejects, counts.pending);
  for (const auto& keys : {must(store.parked("sink", 0, 99)), must(store.due("sink", now, 3))}) {
    for (const ParkedKey& key : keys) {
      text += fmt::format("{} {} {} {}, ", bson::to_extended_json(key.id.view()),
                          static_cast<int>(key.why), key.since.time_since_epoch().count(),
                          key.due.value_or(WallTime::max()).time_since_epoch().count());
    }
  }
  return text;
}

TEST_F(ServerStore, RandomParkingEndsAsInSqlite) {
  const ScratchFolder folder;
  const auto model = must(open_sqlite_store(folder.path() / "state.db", "shop"));
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must be repeatable.
  std::mt19937 random(1);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  const auto some_time = [&] { return at(below(9) - 4); };
  for (int step = 0; step < 100; ++step) {
    std::vector<ParkedKey> keys;
    for (int left = 1 + below(5); left > 0; --left) {
      keys.push_back(key(std::to_string(below(6)), static_cast<Parking>(below(4)),
                         below(3) > 0 ? std::optional(some_time()) : std::nullopt, some_time()));
    }
    const int choice = below(5);
    const WallTime now = some_time();
    for (Store* each : {store.get(), model.get()}) {
      must(choice == 0   ? each->unpark(keys)
           : choice == 1 ? each->reschedule(keys)
           : choice == 2 ? each->make_due("sink", keys.front().why, now)
                         : each->park(keys));
    }
    ASSERT_EQ(describe(*store, now), describe(*model, now)) << "step " << step;
  }
  EXPECT_TRUE(must(store->try_lock())) << "taking the lease checks the count of entries";
}

}  // namespace
}  // namespace leafcutter
