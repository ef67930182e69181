#include "bson/builder.h"

#include <gtest/gtest.h>

#include "bson/extended_json.h"

namespace leafcutter::bson {
namespace {

TEST(Builder, WritesTheBytesThatLibbsonWrites) {
  Builder built;
  built.text("s", "é").int32("i", 1).int64("l", 2).float64("d", 0.5).boolean("b", true);
  built.date("t", WallTime(Duration(7))).timestamp("ts", 3).binary("bin", "abc");
  built.open_array("a").text("", "x").open("").value("skipped", {}).close().close();
  EXPECT_EQ(built.finish(), from_extended_json(R"({
    "s": "é", "i": 1, "l": {"$numberLong": "2"}, "d": 0.5, "b": true,
    "t": {"$date": {"$numberLong": "7"}}, "ts": {"$timestamp": {"t": 0, "i": 3}},
    "bin": {"$binary": {"base64": "YWJj", "subType": "00"}}, "a": ["x", {}]})"));
}

TEST(Document, LookUpsChainThroughWhatIsMissing) {
  const OwnedDocument document = from_extended_json(R"({"a": {"b": 5}})").value();
  EXPECT_EQ(document["a"]["b"].as_integer(), 5);
  EXPECT_FALSE(document["a"]["b"]["c"]["d"]);
  EXPECT_EQ(document["a"]["b"].as_string(), "");
}

TEST(Document, ParsingDamagedBytesNeverReadsOutsideThem) {
  const OwnedDocument document =
      from_extended_json(R"({"a": {"b": ["text", 1.5]}, "r": {"$regex": "x", "$options": "i"}})")
          .value();
  const std::string intact(document.view().bytes());
  EXPECT_TRUE(Document::parse(intact));
  for (std::size_t at = 0; at < intact.size(); ++at) {
    EXPECT_FALSE(Document::parse(std::string_view(intact).substr(0, at)));
    std::string damaged = intact;
    damaged[at] = '\x7e';
    if (const auto parsed = Document::parse(damaged)) {
      EXPECT_EQ(Builder().splice(*parsed).finish().view().bytes(), damaged);
    }
  }
}

}  // namespace
}  // namespace leafcutter::bson
