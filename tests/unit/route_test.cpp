#include "rules/route.h"

#include <set>

#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Namespace users{"shop", "users"};

Result<Route> route_of(const std::string& file, const Namespace& name = users,
                       const std::vector<Namespace>& former_names = {}) {
  const Config config = parsed(file);
  return make_route(config, config.sinks.at(0), name, former_names);
}

std::string fate(const Route& route, std::string_view path) {
  const std::optional<PathFate> found = route.fate_of(path);
  if (!found) return "removed";
  return found->path + (found->hashed ? " hashed" : "");
}

TEST(Route, ASinkTakesWhatBothItAndTheFileName) {
  const Config config = parsed(file_with("shop.*: {}", "collections: ['*.u*']"));
  EXPECT_TRUE(takes(config, config.sinks.at(0), users));
  EXPECT_FALSE(takes(config, config.sinks.at(0), {"shop", "orders"}));
  EXPECT_FALSE(takes(config, config.sinks.at(0), {"crm", "users"}));
}

TEST(Route, EveryMatchingEntryRestricts) {
  const Route route =
      route_of(file_with("shop.*: {include: [a, b.c, d], exclude: [a.x], hash: [b.c], "
                         "pipeline: [{$unset: p}], where: {w: 1}}, shop.orders: {exclude: [a]}",
                         "collections: {shop.users: {include: [a.y, a.x, b, e], exclude: [z], "
                         "hash: [b.c], pipeline: [{$unset: q}], where: {w: 2}}}"))
          .value();
  EXPECT_THAT(*route.rules.include, ElementsAre("a.x", "a.y", "b.c"));
  EXPECT_THAT(route.rules.exclude, ElementsAre("a.x", "z"));
  EXPECT_THAT(route.rules.hash, ElementsAre("b.c"));
  EXPECT_EQ(route.stages.view(), json(R"({"stages": [{"$match": {"w": 1}}, {"$match": {"w": 2}},
                                         {"$unset": "p"}, {"$unset": "q"}]})")["stages"]
                                     .as_document());
}

TEST(Route, ARenamedCollectionKeepsTheRestrictionsOfItsOldName) {
  const std::string file = file_with(
      "shop.*: {pipeline: [{$unset: p}]}, "
      "shop.users: {exclude: [pin], rename: {a: b}, columns: {c: string}}");
  const Route route = route_of(file, {"shop", "users_old"}, {users}).value();
  EXPECT_EQ(route.target, "users_old");
  EXPECT_EQ(fate(route, "pin"), "removed");
  EXPECT_EQ(fate(route, "a"), "a");
  EXPECT_EQ(route.rules.pipeline.size(), 1);
  EXPECT_TRUE(route.columns.empty());
}

TEST(Route, EntriesThatContradictEachOtherAreRefused) {
  // Neither pattern spells the name that both match, so reading the file cannot tell.
  const auto merged = [](const std::string& first, const std::string& second) {
    return refusal(route_of(file_with("shop.u*: {" + first + "}, shop.*s: {" + second + "}")));
  };
  EXPECT_THAT(merged("pipeline: [{$set: {x: $cards}}]", "exclude: [cards.pin]"),
              HasSubstr("holds the restricted"));
  EXPECT_THAT(merged("pipeline: [{$set: {x: [$ssn]}}]", "hash: [ssn]"),
              HasSubstr("which another entry restricts"));
  EXPECT_EQ(merged("pipeline: [{$set: {x: $ssn}}]", "hash: [ssn, x]"), "accepted");
  EXPECT_EQ(merged("pipeline: [{$set: {x: {$year: $born}}}]", "exclude: [born]"), "accepted");
  EXPECT_THAT(merged("rename: {a: b}", "rename: {a: c}"), HasSubstr("clashes"));
  EXPECT_EQ(merged("rename: {a: b}", "rename: {a: b}, exclude: [c]"), "accepted");
  EXPECT_THAT(merged("rename: {a: b}", "exclude: [b]"), HasSubstr("a name given by rename"));
  EXPECT_THAT(merged("columns: {a: json}", "columns: {a: string}"), HasSubstr("another type"));
  EXPECT_THAT(merged("columns: {a: json}", "exclude: [a]"), HasSubstr("the rules remove"));
}

TEST(Route, ATargetIsFilledInOnceAndMustBeLegal) {
  const std::string file = file_with("shop.*: {}", "target: '{collection}_{db}'");
  EXPECT_EQ(route_of(file, {"shop", "{db}"}).value().target, "{db}_shop");
  EXPECT_THAT(refusal(route_of(file, {"shop", "sqlite"})), HasSubstr("cannot write"));
}

TEST(Route, APathsFateFollowsTheFieldRules) {
  const Route route = route_of(users_with("include: [a, b.c, h], exclude: [a.pin], hash: [h.e], "
                                          "rename: {a: x, a.y: a.z}"))
                          .value();
  for (const Case& one : std::initializer_list<Case>{{"_id.k", "_id.k"},
                                                     {"other", "removed"},
                                                     {"b", "b"},
                                                     {"b.d", "removed"},
                                                     {"a.pin.k", "removed"},
                                                     {"a.0.pin", "removed"},
                                                     {"a.pins", "x.pins"},
                                                     {"a.y.k", "x.z.k"},
                                                     {"h", "h hashed"},
                                                     {"h.e", "h.e hashed"},
                                                     {"h.f", "h.f"}}) {
    EXPECT_EQ(fate(route, one.given), one.expected);
  }
}

TEST(Route, APathsFateFollowsThePipeline) {
  for (const Case& one : std::initializer_list<Case>{{"{$unset: [z, a]}", "removed"},
                                                     {"{$unset: a.c}", "a.b"},
                                                     {"{$project: {a: {b: 0}}}", "removed"},
                                                     {"{$project: {_id: 1, z: false}}", "a.b"},
                                                     {"{$project: {_id: 1}}", "removed"},
                                                     {"{$project: {z: $y}}", "removed"},
                                                     {"{$project: {a: 1}}", "a.b"},
                                                     {"{$set: {a: $$REMOVE}}", "removed"},
                                                     {"{$unset: a}, {$set: {a.b: 0}}", "a.b"}}) {
    EXPECT_EQ(fate(route_of(users_with("pipeline: [" + one.given + "]")).value(), "a.b"),
              one.expected)
        << one.given;
  }
}

std::string with_another_key(std::string file) {
  return file.replace(file.find(": key"), 5, ": other");
}

TEST(Route, TheFingerprintChangesWithWhatTheTargetHolds) {
  std::set<std::string> seen;
  for (const std::string& file :
       {users_with(""), users_with("include: []"), users_with("include: [a]"),
        users_with("exclude: [a]"), users_with("hash: [a]"),
        with_another_key(users_with("hash: [a]")), users_with("rename: {a: b}"),
        users_with("where: {a: 1}"), users_with("pipeline: [{$unset: a}]"),
        file_with("shop.users: {}", "target: t"), file_with("shop.users: {}", "deletes: soft"),
        file_with("shop.users: {}", "operations: [insert]")}) {
    EXPECT_TRUE(seen.insert(route_of(file).value().fingerprint).second) << file;
  }
}

TEST(Route, TheFingerprintIgnoresHowTheRulesAreWritten) {
  const std::string expected = route_of(users_with("exclude: [a, b]")).value().fingerprint;
  for (const std::string& file :
       {users_with("exclude: [b, a, a.c], optional: true"),
        with_another_key(users_with("exclude: [a, b]")),
        file_with("shop.*: {exclude: [b]}",
                  "collections: {shop.users: {exclude: [a]}}, adopt: on")}) {
    EXPECT_EQ(route_of(file).value().fingerprint, expected) << file;
  }
}

}  // namespace
}  // namespace leafcutter::config_test
