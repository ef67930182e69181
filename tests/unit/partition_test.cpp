#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "bson/identity.h"
#include "bson/key.h"
#include "bson/partition_hash.h"
#include "engine/handover.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter {
namespace {

using bson::OwnedValue;
using bson::partition_hash;

TEST(PartitionHash, NeverChanges) {
  const std::map<std::string, std::int64_t> vectors{
      {"5", 4470791281878691347},
      {"2.75", -5620811406543064104},
      {"null", 2338878944348059895},
      {R"("alice")", 6450718316706728257},
      {R"({"$oid": "65a1b2c3d4e5f60718293a4b"})", -6113882837201544954},
      {R"({"$numberDecimal": "0.1"})", -2988487420568891498},
      {R"({"a": 1, "b": {"c": ["x", true]}})", -2769018603058191294},
  };
  for (const auto& [id, hash] : vectors)
    EXPECT_EQ(partition_hash(json_value(id).view()), hash) << id;
}

TEST(PartitionHash, IsEqualForEqualIdsAndForWhatAKeyGivesBack) {
  bson::RandomBson random(1);
  std::map<std::string, std::int64_t> seen;
  for (int round = 0; round < 20'000; ++round) {
    const OwnedValue id = random.id();
    const std::int64_t hash = partition_hash(id.view());
    ASSERT_EQ(seen.try_emplace(bson::canonical_id(id.view()), hash).first->second, hash);
    const auto back =
        bson::from_key(to_key(id.view(), bson::KeyType::string), bson::KeyType::string);
    ASSERT_EQ(partition_hash(back.value().view()), hash);
  }
}

TEST(PartitionHash, SpreadsIdsThatDifferLittle) {
  using Make = OwnedValue (*)(int);
  const std::initializer_list<Make> families{
      [](int n) { return bson::int32_value(n); }, [](int n) { return bson::int32_value(n * 1024); },
      [](int n) { return bson::double_value(1.0 / (n + 2)); },
      [](int n) { return bson::string_value("user" + std::to_string(n)); },
      [](int n) {
        return OwnedValue(
            {bson::Type::object_id,
             "one second" + std::string{static_cast<char>(n >> 8), static_cast<char>(n)}});
      }};
  constexpr int each = 1000;
  for (const Make make : families) {
    for (const int count : {2, 3, 8}) {
      std::vector<int> sizes(count);
      for (int n = 0; n < each * count; ++n)
        ++sizes.at(bson::partition_of(make(n).view(), count) - 1);
      EXPECT_GT(std::ranges::min(sizes), each * 9 / 10);
    }
  }
}

TEST(Handover, BeginsAtTheEarliestPositionAndKnowsEveryRename) {
  const std::vector<Checkpoint> former{
      {.epoch = 9, .position = Position::after({20}), .lineage = {{"u", {{"shop", "a"}}}}},
      {.epoch = 7, .position = {{10}, "82AB"}, .lineage = {{"v", {{"shop", "b"}}}}}};
  const Checkpoint first = hand_over(former).value();
  EXPECT_TRUE(is_handed_over(first));
  EXPECT_EQ(first.position, Position{{10}});
  EXPECT_EQ(first.epoch, 9);
  EXPECT_EQ(first.lineage.size(), 2);
}

TEST(Handover, OfPartitionsThatNeverRanIsNoResync) {
  const Checkpoint planned{.position = Position::after({10}), .is_provisional = true};
  EXPECT_EQ(hand_over(std::vector{planned, planned}), planned);
  EXPECT_EQ(hand_over({}), std::nullopt);
}

}  // namespace
}  // namespace leafcutter
