#include "sinks/webhook/endpoint.h"
#include "unit/config_support.h"

namespace leafcutter {
namespace {

using namespace config_test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

std::string hook_with(const std::string& keys) {
  return source_line + "collections: [shop.users]\n" +
         "sinks: {hook: {type: webhook, url: 'https://receiver.test/in', " + keys + "}}\n";
}

WebhookSinkConfig settings_with(const std::string& keys) {
  return std::get<WebhookSinkConfig>(parsed(hook_with(keys)).sinks[0].type);
}

// The expected signature is from Python's hmac.
TEST(Webhook, TheSignatureCoversIdTimestampAndBody) {
  const std::string key =
      settings_with("secret: whsec_YSBrZXkgb2YgdHdlbnR5LWZpdmUgYnl0ZQ==").signing_key;
  EXPECT_EQ(key, "a key of twenty-five byte");
  EXPECT_EQ(webhook::signature(key, "msg_1", "1769817600", R"([{"n":1}])"),
            "v1,UcrTLwV5oegab1AsUwYyuaWUVfxA+bA4n9Hcspotols=");
}

TEST(Webhook, ASecretMayLackItsPaddingAndEndInALineBreak) {
  EXPECT_EQ(settings_with(R"(secret: "whsec_YSBrZXkgb2YgdHdlbnR5LWZpdmUgYnl0ZQ\n")").signing_key,
            "a key of twenty-five byte");
}

TEST(Webhook, HeadersStayText) {
  EXPECT_THAT(settings_with(R"(headers: {X-Count: 010, Authorization: "Bearer ${KEY}\n"})").headers,
              ElementsAre(Pair("X-Count", "010"), Pair("Authorization", "Bearer hunter2")));
}

TEST(Webhook, BatchesAreSmallUnlessTheFileSaysOtherwise) {
  const BatchLimits batch = parsed(hook_with("batch: {bytes: 1MiB}")).sinks[0].batch;
  EXPECT_EQ(batch.documents, 100);
  EXPECT_EQ(batch.bytes, mebibyte);
}

TEST(Webhook, BadSecretsAndHeadersAreRefusedWithoutBeingShown) {
  const std::initializer_list<Case> cases{
      {"secret: hunter2hunter2hunter2hunter2hunter2x", "must be whsec_"},
      {"secret: whsec_hunter2x", "at least 24 bytes"},
      {"secret: whsec_hunter2!hunter2!hunter2!hunter2!hunter2!", "in base64"},
      {"headers: [hunter2]", "must be a map"},
      {"headers: {X-Key:hunter2}", "a plain name and a text"},
      {"headers: {'X hunter2': a}", "a plain name and a text"},
      {"headers: {X-Key: [hunter2]}", "a plain name and a text"},
      {R"(headers: {X-Key: "hunter2\r\nX-More: 1"})", "a line break"},
      {"headers: {Webhook-Id: hunter2}", "sets the header webhook-id itself"},
      {"api_key: a, headers: {Authorization: hunter2}", "sets the header authorization itself"},
      {"headers: {X-Key: hunter2, x-key: b}", "given twice"}};
  expect_refusals(hook_with, cases);
  for (const Case& one : cases) {
    EXPECT_THAT(refusal(parse(hook_with(one.given))), Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace leafcutter
