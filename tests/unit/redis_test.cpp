#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "clients/redis_errors.h"
#include "config/redis_url.h"
#include "config_support.h"
#include "sinks/redis/stored_form.h"

namespace leafcutter::redis {
namespace {

using namespace config_test;
using testing::HasSubstr;
using testing::Not;

std::string redis_with(const std::string& keys) {
  return source_line + "collections: [shop.users]\nsinks: {cache: {type: redis, " + keys + "}}\n";
}

TEST(RedisUrl, GivesEachPartDecoded) {
  const RedisUrl url =
      RedisUrl::parse("rediss://a%3Ab:p@ss:%2F%00@[::1]:7000/3?timeout_ms=5&ca_file=/a%20b")
          .value();
  EXPECT_EQ(url.user, "a:b");
  EXPECT_EQ(url.password, std::string("p@ss:/\0", 7));
  EXPECT_EQ(url.place(), "[::1]:7000/3");
  EXPECT_TRUE(url.uses_tls);
  EXPECT_EQ(url.timeout, Duration(5));
  EXPECT_EQ(url.tls.ca_file, "/a b");
  EXPECT_EQ(RedisUrl::parse("redis://Cache/")->place(), "cache:6379/0");
}

TEST(RedisUrl, IsRefusedWithoutShowingAnyOfIt) {
  for (const std::string text :
       {"hunter2", "http://:hunter2@a", "redis://hunter2@a", "redis://:hunter2",
        "redis://a:hunter2", "redis://hunter2:1/2@a", "redis://:hunter2?@a", "redis://:hunter2%@a",
        "redis://:hunter2@", "redis://:hunter2@a:65536", "redis://a/hunter2",
        "redis://a?password=hunter2", "redis://a?ca_file=hunter2", "redis://a?timeout_ms=0",
        "redis://a:1,b:2", "redis://["}) {
    const std::string message = refusal(parse(redis_with("url: '" + text + "'")));
    EXPECT_THAT(message, testing::StartsWith("etc/shop.yaml:3: ")) << text;
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
}

TEST(RedisConfig, RefusesWhatWouldDoNothingOrHarm) {
  expect_refusals([](const std::string& keys) { return redis_with("url: 'redis://a', " + keys); },
                  {{"mode: invalidat", "did you mean \"invalidate\""},
                   {"mode: invalidate, ttl: 1h", "writes nothing"},
                   {"mode: invalidate, deletes: soft", "holds no documents"},
                   {"ttl: 0", "at least 1ms"},
                   {"ttl: 60", "a duration"},
                   {"tls: {ca_file: ca.pem}", "rediss://"},
                   {"target: '_leafcutter:{collection}'", "does not start with _leafcutter"}});
}

TEST(RedisConfig, SeesOneTargetBehindTwoSpellingsOfAUrl) {
  EXPECT_THAT(refusal(parse(source_line + "collections: [shop.users]\nsinks: {"
                                          "a: {type: redis, url: 'redis://cache'}, "
                                          "b: {type: redis, url: 'redis://:x@CACHE:6379/0'}}")),
              HasSubstr("the same target"));
}

TEST(RedisErrors, AreClassifiedAndPassOnNoText) {
  const std::vector<std::pair<std::string, Remedy>> cases{
      {"LOADING", Remedy::retry},
      {"BUSY", Remedy::retry},
      {"OOM", Remedy::retry},
      {"READONLY", Remedy::retry},
      {"MISCONF", Remedy::retry},
      {"ERR max number of clients reached", Remedy::retry},
      {"EXECABORT Transaction discarded because of: OOM", Remedy::retry},
      {"ERR Error running script (call to f_1): @user_script:1: -OOM", Remedy::retry},
      {"WRONGPASS", Remedy::halt},
      {"NOPERM no access to the", Remedy::halt},
      {"ERR unknown command 'HELLO', with args beginning with:", Remedy::halt},
      {"MOVED", Remedy::halt},
      {"ERR", Remedy::halt}};
  for (const auto& [start, remedy] : cases) {
    const Error error = classify(start + " 'hunter'", "cache:6379/0");
    EXPECT_EQ(error.remedy, remedy) << start;
    EXPECT_THAT(error.text(), Not(HasSubstr("hunter")));
  }
}

const std::string marking = R"("deleted_at":"1970-01-01T00:00:01.000Z"})";
const Write deletion{.deleted_at = WallTime(Duration(1000))};

TEST(RedisValues, NoLiveDocumentLooksMarked) {
  const std::string date = R"("1970-01-01T00:00:01.000Z")";
  for (const std::string& text :
       {"{" + marking, R"({"a":{)" + marking + "}", R"({"a,\"deleted_at":)" + date + "}",
        R"({"_deleted_at":1,)" + marking}) {
    std::string value;
    append_value(json(text).view(), Deletes::soft, value);
    EXPECT_FALSE(is_marked(value)) << value;
    EXPECT_EQ(amended(value, deletion, Deletes::soft),
              value.substr(0, value.size() - 1) + "," + marking);
  }
}

TEST(RedisValues, AreMarkedOnceAndUnderOneName) {
  const Write later{.deleted_at = WallTime(Duration(2000))};
  EXPECT_EQ(amended(R"({"a":1,)" + marking, later, Deletes::soft), R"({"a":1,)" + marking);
  EXPECT_EQ(amended("{ }", deletion, Deletes::soft), "{" + marking);
  EXPECT_EQ(amended(R"({"deleted_at":1})", deletion, Deletes::soft),
            R"({"_deleted_at":1,)" + marking);
  EXPECT_EQ(amended("[1]", deletion, Deletes::soft), std::nullopt);
}

}  // namespace
}  // namespace leafcutter::redis
