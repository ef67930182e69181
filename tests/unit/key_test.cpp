#include "bson/key.h"

#include <gtest/gtest.h>

#include <map>

#include "bson/identity.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter::bson {
namespace {

constexpr std::array key_types = {KeyType::none, KeyType::object_id, KeyType::string,
                                  KeyType::integer, KeyType::uuid};

std::string key(const std::string& id, KeyType bare) { return to_key(json_value(id).view(), bare); }

TEST(Key, IdsOfTheTargetsTypeGoBareAndOthersBearATag) {
  const std::string object_id = R"({"$oid": "65a1b2c3d4e5f60718293a4b"})";
  const std::string uuid = R"({"$uuid": "00112233-4455-6677-8899-aabbccddeeff"})";
  EXPECT_EQ(key(object_id, KeyType::object_id), "65a1b2c3d4e5f60718293a4b");
  EXPECT_EQ(key(object_id, KeyType::string), "$oid:65a1b2c3d4e5f60718293a4b");
  EXPECT_EQ(key(uuid, KeyType::uuid), "00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(key(uuid, KeyType::none), "$uuid:00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(key("-5.0", KeyType::integer), "-5");
  EXPECT_EQ(key("5", KeyType::string), "$int:5");
  EXPECT_EQ(key(R"("5")", KeyType::integer), "$string:5");
  EXPECT_EQ(key(R"("")", KeyType::string), "");
  EXPECT_EQ(key("true", KeyType::none), "$bson:0801");
}

TEST(Key, OnlyAStringThatLooksLikeATagIsEscaped) {
  EXPECT_EQ(key(R"("$int:5")", KeyType::string), "$string:$int:5");
  EXPECT_EQ(key(R"("$price:5")", KeyType::string), "$price:5");
}

TEST(Key, EqualIdsHaveOneKeyThatIsCleanTextAndLeadsBackToThem) {
  for (const KeyType bare : key_types) {
    RandomBson random(3);
    std::map<std::string, std::string> keys_by_id;
    for (int round = 0; round < 3000; ++round) {
      const OwnedValue id = random.id();
      const std::string text = to_key(id.view(), bare);
      ASSERT_TRUE(bson_utf8_validate(text.c_str(), text.size(), false)) << text;
      ASSERT_EQ(keys_by_id.emplace(canonical_id(id.view()), text).first->second, text);
      ASSERT_TRUE(same_id(from_key(text, bare).value_or(OwnedValue()).view(), id.view())) << text;
    }
  }
}

TEST(Key, AnAlteredKeyIsRefusedUnlessItIsExactlyThatOfAnotherId) {
  RandomBson random(4);
  for (int round = 0; round < 20'000; ++round) {
    const KeyType bare = key_types[random.below(key_types.size())];
    std::string text = to_key(random.id().view(), bare);
    text.replace(random.below(text.size() + 1), random.below(3),
                 random.pick({"", "0", "00", "7f", "F", "-", "\xff"}));
    if (const auto id = from_key(text, bare)) {
      ASSERT_EQ(to_key(id->view(), bare), text);
    }
  }
  for (const char* text : {"007", "+7", "-0", "", "$int:7", "$bson:", "$bson:0b610000"}) {
    EXPECT_FALSE(from_key(text, KeyType::integer)) << text;
  }
}

TEST(Key, AForeignIdCarriesItsKeyAndNoRealIdLooksLikeOne) {
  const OwnedValue text = string_value("007");
  EXPECT_EQ(foreign_key_of(foreign_id(text.view()).view()), text.view());
  EXPECT_FALSE(foreign_key_of(json_value(R"({"0": "007"})").view()));
}

TEST(Key, TypesSurviveBeingStoredByName) {
  for (const KeyType type : key_types) EXPECT_EQ(key_type_named(key_type_name(type)), type);
}

}  // namespace
}  // namespace leafcutter::bson
