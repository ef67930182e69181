#include "rules/redaction.h"

#include <gtest/gtest.h>

#include "bson/from_json.h"
#include "bson/json.h"

namespace leafcutter {
namespace {

std::string redact(const MergedRules& before, const MergedRules& now, std::string_view stored) {
  const RulesHistory history = extend_history(extend_history({.hashed = before.hash}, before), now);
  std::string out;
  make_redaction(now, history).apply(bson::from_plain_json(stored).value().view(), out);
  return bson::to_plain_json(bson::Document(out).as_value());
}

TEST(Redaction, FindsAFieldUnderTheNamesThatEarlierRulesGaveIt) {
  const MergedRules before{.rename = {{"card", "payment"}, {"card.pin", "card.code"}}};
  EXPECT_EQ(
      redact(before, {.exclude = {"card.pin"}}, R"({"_id":1,"payment":{"code":7,"kind":"a"}})"),
      R"({"_id":1,"payment":{"kind":"a"}})");
  EXPECT_EQ(redact(before, {.include = {{"card.kind"}}},
                   R"({"_id":1,"payment":{"code":7,"kind":"a"},"x":1})"),
            R"({"_id":1,"payment":{"kind":"a"}})");
}

TEST(Redaction, RemovesWhatIsHashedOnlyNowAndKeepsEarlierHashes) {
  EXPECT_EQ(redact({.hash = {"email"}}, {.hash = {"email", "phone"}},
                   R"({"_id":1,"email":"ab12","phone":5})"),
            R"({"_id":1,"email":"ab12"})");
}

TEST(Redaction, ReachesRepeatedNamesAndLeavesOtherTextAsItWas) {
  EXPECT_EQ(
      redact(
          {}, {.exclude = {"a"}},
          R"({"_id":1,"a":1,"a#2":2,"b":[9007199254740993,-0.0,1e+300,null,"\u0000"],"b#2":true})"),
      R"({"_id":1,"b":[9007199254740993,-0.0,1e+300,null,"\u0000"],"b#2":true})");
}

}  // namespace
}  // namespace leafcutter
