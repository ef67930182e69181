#include <gtest/gtest.h>

#include "sinks/mongodb/indexes.h"
#include "unit/config_support.h"
#include "unit/outcomes.h"

namespace leafcutter::mongo_sink {
namespace {

using config_test::json;

std::optional<bson::OwnedDocument> translated(std::string_view index) {
  const Config config = config_test::parsed(
      config_test::users_with("exclude: [card.pin], hash: [email], rename: {zip: code}"));
  const Route route = must(make_route(config, config.sinks.front(), {"shop", "users"}, {}));
  return translate_index(json(index).view(), route, false);
}

TEST(IndexTranslation, FollowsRenamesAndIsNeitherUniqueNorExpiring) {
  EXPECT_EQ(translated(R"({"v": 2, "key": {"zip": 1, "email": -1}, "name": "i", "unique": true,
                           "expireAfterSeconds": 5, "partialFilterExpression": {"zip": {"$gt": 1}}})"),
            json(R"({"key": {"code": 1, "email": -1}, "name": "i",
                     "partialFilterExpression": {"code": {"$gt": 1}},
                     "collation": {"locale": "simple"}})"));
}

TEST(IndexTranslation, LeavesOutWhatNamesARemovedFieldOrNeedsAHashedValue) {
  for (const char* index : {
           R"({"key": {"_id": 1}, "name": "_id_"})",
           R"({"key": {"zip": 1, "card.pin": 1}})",
           R"({"key": {"email": "2dsphere"}})",
           R"({"key": {"_fts": "text", "_ftsx": 1}, "weights": {"email": 1}})",
           R"({"key": {"zip": 1}, "partialFilterExpression": {"$or": [{"email": "ann"}]}})",
           R"({"key": {"zip": 1}, "partialFilterExpression": {"card": {"$eq": {"pin": 1234}}}})",
       }) {
    EXPECT_EQ(translated(index), std::nullopt) << index;
  }
}

}  // namespace
}  // namespace leafcutter::mongo_sink
