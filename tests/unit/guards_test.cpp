#include "rules/guards.h"

#include <vector>

#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

using testing::HasSubstr;

const Namespace users{"shop", "users"};

std::string verdict(const std::string& file, std::initializer_list<std::string_view> documents) {
  std::vector<bson::OwnedDocument> owned;
  for (const std::string_view document : documents) owned.push_back(json(document));
  std::vector<bson::Document> sample(owned.size());
  std::ranges::transform(owned, sample.begin(), &bson::OwnedDocument::view);
  return refusal(check_paths(parsed(file), users, sample));
}

constexpr std::string_view user = R"({"_id": 1, "password": "hunter2", "firstName": "Ann",
  "cards": [[{"pin": "hunter2"}]], "keys": {"0": {"secret": 1}}, "home.street": 1, "phone1": 1})";

TEST(Guards, AMisspeltRestrictionIsRefusedWithItsNearMiss) {
  EXPECT_EQ(verdict(users_with("exclude: [pasword]"), {"{}", user}),
            R"(etc/shop.yaml:3: no sampled document of "shop.users" has "pasword", but some have )"
            R"("password"; correct the path, or add optional: true if it does not exist yet)");
  for (const Case& one : std::initializer_list<Case>{{"PASSWORD", "password"},
                                                     {"pssaword", "password"},
                                                     {"first_name", "firstName"},
                                                     {"card.pin", "cards.pin"},
                                                     {"Cards.pni", "cards.pin"},
                                                     {"cards.0.PIN", "cards.0.pin"},
                                                     {"keys.secert", "keys.secret"},
                                                     {"home.stret", "home.street"}}) {
    EXPECT_THAT(verdict(users_with("hash: [" + one.given + "]"), {user}),
                HasSubstr("some have \"" + one.expected + '"'));
  }
  EXPECT_THAT(
      verdict(file_with("shop.*: {}", "collections: {shop.users: {exclude: [pasword]}}"), {user}),
      HasSubstr("shop.yaml:4"));
}

TEST(Guards, WhatLeaksNothingIsAccepted) {
  for (const char* rules :
       {"exclude: [password, cards.pin, home]", "exclude: [unrelated, id]",
        "exclude: [phone1, phone2]", "exclude: [pasword], optional: true", "include: [pasword]",
        "rename: {pasword: word}", "pipeline: [{$set: {phones: [$a]}}], hash: [phones]"}) {
    EXPECT_EQ(verdict(users_with(rules), {user}), "accepted");
  }
  EXPECT_EQ(verdict(users_with("exclude: [pasword]"), {user, R"({"pasword": null})"}), "accepted");
  EXPECT_EQ(verdict(users_with("exclude: [pasword]"), {}), "accepted");
}

TEST(Guards, OnlyExcludeAndHashNeedASample) {
  EXPECT_TRUE(needs_sample(parsed(users_with("hash: [a]")), users));
  EXPECT_FALSE(needs_sample(parsed(users_with("hash: [a]")), {"shop", "orders"}));
  EXPECT_FALSE(needs_sample(parsed(users_with("hash: [a], optional: true")), users));
  EXPECT_FALSE(needs_sample(parsed(users_with("include: [a]")), users));
}

TEST(Guards, ARestrictingPatternMustMatchACollection) {
  const std::vector existing{users};
  const auto check = [&](const std::string& collections, const std::string& sink = "") {
    return refusal(check_patterns(parsed(file_with(collections, sink)), existing));
  };
  EXPECT_THAT(check("shop.*: {}, shop.user: {exclude: [a]}"),
              HasSubstr(R"(did you mean "shop.users"?)"));
  EXPECT_THAT(check("shop.*: {}", "collections: {shop.x*: {where: {a: 1}}}"),
              HasSubstr(R"(:4: "shop.x*" matches no collection)"));
  EXPECT_EQ(check("shop.u*: {exclude: [a]}"), "accepted");
  EXPECT_EQ(check("shop.later: {exclude: [a], optional: true}"), "accepted");
  EXPECT_EQ(check("shop.later: {rename: {a: b}}"), "accepted");
}

}  // namespace
}  // namespace leafcutter::config_test
