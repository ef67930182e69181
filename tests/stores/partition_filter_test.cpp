#include "sources/partition_filter.h"

#include <gtest/gtest.h>

#include <set>

#include "bson/partition_hash.h"
#include "stores/server.h"
#include "unit/random_bson.h"

namespace leafcutter {
namespace {

/// The server's side of a partition's filter, against ours. STATE_URL must name a MongoDB.
TEST(PartitionFilter, ServerPassesEachIdToItsPartitionAndCommonOnesToNoOther) {
  constexpr std::int32_t count = 5;
  bson::RandomBson random(1);
  std::vector<bson::OwnedValue> ids;
  for (const char* common :
       {"5", "5.0", R"({"$numberDecimal": "5.00"})", R"("a")",
        R"({"$oid": "65a1b2c3d4e5f60718293a4b"})",
        R"({"$uuid": "00112233-4455-6677-8899-aabbccddeeff"})", R"({"user": "a", "day": 5.0})"}) {
    ids.push_back(json_value(common));
  }
  const std::size_t common = ids.size();
  while (ids.size() < 5000) ids.push_back(random.id());
  bson::Builder list(bson::Type::array);
  for (std::size_t at = 0; at < ids.size(); ++at) {
    list.open("").value("key", ids[at].view()).int64("at", static_cast<std::int64_t>(at)).close();
  }
  const bson::OwnedDocument documents = list.finish();

  const auto pool = must(mongo::Pool::open(server_url(), {}));
  mongo::Connection connection = pool->connect();
  for (std::int32_t number = 1; number <= count; ++number) {
    bson::Builder command;
    command.int32("aggregate", 1).open_array("pipeline");
    command.open("").open("$documents").array("$literal", documents.view()).close().close();
    command.open("").document("$match", PartitionFilter({number, count}).query("key").view());
    command.close().close().open("cursor");
    std::set<std::size_t> passed;
    for (const auto& each : must(mongo::read_all(connection, "test", command.finish()))) {
      passed.insert(each["at"].as_integer());
    }
    for (std::size_t at = 0; at < ids.size(); ++at) {
      const bool is_ours = bson::partition_of(ids[at].view(), count) == number;
      if (!is_ours && at >= common) continue;
      ASSERT_EQ(passed.contains(at), is_ours) << bson::to_extended_json(ids[at].view());
    }
  }
}

}  // namespace
}  // namespace leafcutter
