#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

std::string where_a_is(const std::string& value) { return users_with("where: {a: " + value + "}"); }
std::string as_stage(const std::string& stage) {
  return users_with(
      "exclude: [born, cards.pin, keys.0.pair.secret], hash: [contact.email], "
      "pipeline: [{" +
      stage + "}]");
}

TEST(Where, ValuesKeepTheirTypeAndOrder) {
  for (const Case& one : std::initializer_list<Case>{
           {"[5, -5, +5, 0x1F, 2147483648]", R"([5, -5, 5, 31, {"$numberLong": "2147483648"}])"},
           {"[5.0, 1e3, .5, -.inf]", R"([5.0, 1000.0, 0.5, {"$numberDouble": "-Infinity"}])"},
           {"['5', \"true\", !!str 7, no, inf, 1.2.3]",
            R"(["5", "true", "7", "no", "inf", "1.2.3"])"},
           {"[true, False, null, ~, 'null', '']", R"([true, false, null, null, "null", ""])"},
           {"['2026-01-31', '007', $items.price]", R"(["2026-01-31", "007", "$items.price"])"},
           {"{z: 1, $ne: 2, b: {}}", R"({"z": 1, "$ne": 2, "b": {}})"},
           {"{$date: 2026-01-31}", R"({"$date": "2026-01-31T00:00:00Z"})"},
           {"{$date: '1969-12-31T23:00:00.25-01:00'}", R"({"$date": {"$numberLong": "250"}})"},
           {"[{$date: 7}, {$date: {$numberLong: 7}}]",
            R"([{"$date": {"$numberLong": "7"}}, {"$date": {"$numberLong": "7"}}])"},
           {"{$oid: 012345678901234567890123}", R"({"$oid": "012345678901234567890123"})"},
           {"{$numberDecimal: 5.50}", R"({"$numberDecimal": "5.50"})"},
           {"{$numberLong: '${TEN}'}", R"({"$numberLong": "10"})"},
           {"{$timestamp: {t: 5, i: 1}}", R"({"$timestamp": {"t": 5, "i": 1}})"},
           {"{$minKey: 1}", R"({"$minKey": 1})"},
           {"{$uuid: 00000000-0000-0000-0000-000000000000}",
            R"({"$binary": {"base64": "AAAAAAAAAAAAAAAAAAAAAA==", "subType": "04"}})"},
           {"{$in: [{$options: mi, $regex: ^a}]}",
            R"({"$in": [{"$regularExpression": {"pattern": "^a", "options": "im"}}]})"},
       }) {
    EXPECT_EQ(parsed(where_a_is(one.given)).collections.at(0).where,
              json(R"({"a": )" + one.expected + "}"))
        << one.given;
  }
}

TEST(Where, ARegexStaysAnOperatorWhereTheServerNeedsOne) {
  const auto query = parsed(where_a_is("{$regex: ^a, $ne: ab, $elemMatch: {$regex: b}}"));
  const bson::Value operators = query.collections.at(0).where["a"];
  EXPECT_EQ(operators["$regex"].as_string(), "^a");
  EXPECT_EQ(operators["$elemMatch"]["$regex"].as_string(), "b");
}

TEST(Where, WhatCouldBeMisreadIsRefused) {
  expect_refusals(where_a_is,
                  {{"2026-01-31", R"({$date: "2026-01-31"} for the date, or "2026-01-31" for)"},
                   {"{$gt: 2026-01-31T10:00:00Z}", "a date or a string"},
                   {"01234", "leading zero"},
                   {"9223372036854775808", "64 bits"},
                   {"ObjectId('65b9f1c2a4d3e8f701234567')", "Extended JSON"},
                   {"{$ne:draft}", "a space after the colon"},
                   {"{$date: yesterday}", "$date is malformed"},
                   {"{$date: 2026-01-31, $lt: 5}", "$date is malformed"},
                   {"{$oid: abc}", "$oid is malformed"},
                   {"{$oid: zzzzzzzzzzzzzzzzzzzzzzzz}", "$oid is malformed"},
                   {"{$oid: [1]}", "$oid is malformed"},
                   {"{$numberDecimal: five}", "$numberDecimal is malformed"},
                   {"{$numberDouble: five}", "$numberDouble is malformed"},
                   {"{$numberInt: 5000000000}", "$numberInt is malformed"},
                   {"{$numberLong: 5x}", "$numberLong is malformed"},
                   {"{$uuid: abc}", "$uuid is malformed"},
                   {"{$binary: {base64: YWJj}}", "$binary is malformed"}});
}

TEST(Where, OnlyTheDocumentMayDecide) {
  expect_refusals(users_with,
                  {{"where: {$text: {$search: a}}", "$text cannot run"},
                   {"where: {$or: [{at: {$near: [0, 0]}}]}", "use $geoWithin"},
                   {"where: {$where: 'true'}", "JavaScript"},
                   {"where: {$sampleRate: 0.5}", "$sampleRate depends on more"},
                   {"where: {$expr: {$lt: [$at, $$NOW]}}", "$$NOW depends on more"},
                   {"where: {$expr: {$lt: [{$rand: {}}, 0.5]}}", "$rand depends on more"},
                   {"where: status = paid", "must be a map"}});
  EXPECT_TRUE(parse(users_with("where: {note: $$NOW, $expr: {$eq: [$a, {$literal: $$NOW}]}}")));
}

TEST(Pipeline, AStageMayNotChangeIdOrGetRoundARestriction) {
  expect_refusals(as_stage,
                  {{"$group: {_id: $a}", R"(cannot run the stage "$group")"},
                   {"$replaceWith: $a", "keep a document's _id"},
                   {"set: {a: 1}", R"(did you mean "$set"?)"},
                   {"$set: {a: 1}, $unset: b", "one key"},
                   {"$set: {}", "a map of fields"},
                   {"$unset: [1]", "a list of paths"},
                   {"$set: {_id: 1}", "_id"},
                   {"$addFields: {_id: {part: 1}}", "_id"},
                   {"$unset: [a, _id.part]", "_id"},
                   {"$project: {_id: 0, a: 1}", "_id"},
                   {"$project: {_id.part: 1}", "_id"},
                   {"$set: {all: $$ROOT}", "$$ROOT reads the whole document"},
                   {"$project: {all: [$$CURRENT.cards]}", "$$CURRENT reads the whole"},
                   {"$match: {$expr: {$bsonSize: $$ROOT}}", "$$ROOT reads the whole"},
                   {"$set: {a: {$getField: cards}}", "without input"},
                   {"$set: {a: {$getField: {field: cards}}}", "without input"},
                   {"$set: {a: {$let: {vars: {CURRENT: $b}, in: $c}}}", "$$CURRENT"},
                   {"$set: {at: $$NOW}", "$$NOW"},
                   {"$set: {a: {$first: $cards}}", R"(holds the restricted "cards.pin")"},
                   {"$set: {a: $cards.0}", R"(holds the restricted "cards.pin")"},
                   {"$set: {a: $keys.pair}", R"(holds the restricted "keys.0.pair.secret")"},
                   {"$project: {a: {b: $contact}}", R"(holds the restricted "contact.email")"}});
}

TEST(Pipeline, AStageMayDeriveFromAFieldThatDoesNotLeave) {
  for (const char* stage :
       {"$set: {year: {$year: $born}}", "$set: {n: {$size: $cards.brand}}",
        "$set: {a: {$literal: $$ROOT}, key: $_id}", "$match: {cards: {$size: 1}}",
        "$project: {_id: 1, cards: 1}", "$unset: cards"}) {
    EXPECT_EQ(refusal(parse(as_stage(stage))), "accepted");
  }
  EXPECT_TRUE(parse(users_with("include: [b], pipeline: [{$set: {b: $a}}]")));
}

TEST(Rules, OnesThatCannotDoWhatTheySayAreRefused) {
  expect_refusals(users_with,
                  {{"exclude: [_id]", "_id always passes"},
                   {"hash: [_id.part]", "_id always passes"},
                   {"rename: {_id: id}", "_id always passes"},
                   {"rename: {id: _id}", "_id always passes"},
                   {"exclude: password", "must be a list"},
                   {"include: ", "must be a list"},
                   {"exclude: [a..b]", "is not a path"},
                   {"exclude: [cards.*.pin]", "is not a path"},
                   {"exclude: [cards.$.pin]", "is not a path"},
                   {"exclude: ['cards[0].pin']", "is not a path"},
                   {"rename: {address.zip: code}", R"(write "address.code")"},
                   {"rename: {a: c, b: c}", "clashes"},
                   {"rename: {a: b, b: a}", "clashes"},
                   {"rename: {a: b}, include: [b]", "the rules remove it first"},
                   {"rename: {a: b}, exclude: [b.pin]", R"(name the source's field, "a.pin")"},
                   {"columns: {a: int}", "one of string, integer"},
                   {"columns: {a.b: string}, exclude: [a]", "that the rules remove"},
                   {"columns: {a: string}, include: [b]", "that the rules remove"},
                   {"columns: {a: string}, pipeline: [{$unset: a}]", "that the rules remove"},
                   {"columns: {a: string}, rename: {a: b}", R"(call it "b")"},
                   {"columns: {b: integer}, hash: [a], rename: {a: b}", "holds hashes"}});
}

TEST(Rules, HashNeedsAKey) {
  const auto with_key = [](const std::string& line) {
    return source_line + "collections: {shop.users: {hash: [email]}}\n" + sinks_line + line;
  };
  const std::string expected = R"(:2: "hash" needs a hash_key)";
  expect_refusals(with_key, {{"", expected}, {"hash_key: ${EMPTY}", expected}});
}

TEST(NamePattern, AStarStaysWithinItsPartAndSkipsWhatIsReserved) {
  const auto matches = [](const char* pattern, const char* name) {
    return NamePattern{Namespace::parse(pattern)}.matches(Namespace::parse(name));
  };
  EXPECT_TRUE(matches("shop.*", "shop.fs.files"));
  EXPECT_TRUE(matches("s*.a*b*c", "shop.abbc"));
  EXPECT_FALSE(matches("shop.ab*bc", "shop.abc"));
  EXPECT_FALSE(matches("shop.*", "shop2.users"));
  EXPECT_FALSE(matches("*.files", "shop.fs.files"));
  EXPECT_FALSE(matches("shop.users", "shop.Users"));
  for (const char* name :
       {"admin.a", "config.a", "local.a", "shop.system.js", "shop._leafcutter"}) {
    EXPECT_FALSE(matches("*.*", name)) << name;
  }
}

}  // namespace
}  // namespace leafcutter::config_test
