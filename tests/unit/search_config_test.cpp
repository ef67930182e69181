#include "config/http_access.h"
#include "config/target.h"
#include "config_support.h"
#include "outcomes.h"

namespace leafcutter::config_test {
namespace {

std::string search_with(const std::string& keys) {
  return source_line + "collections: ['shop.*']\nsinks: {search: {type: elasticsearch, " + keys +
         "}}\n";
}

TEST(SearchConfig, RefusesWhatCannotWork) {
  expect_refusals(search_with, {{"", "needs \"url\""},
                                {"url: 'localhost:9200'", "start it with http://"},
                                {"url: []", "must be text"},
                                {"url: 'http://a:9200,http://b'", "no valid host and port"},
                                {"url: 'http://ann:hunter2/x@a'", "percent-encode"},
                                {"url: 'http://a/?x=1'", "no ? or #"},
                                {"url: 'http://a', tls: {ca_file: ca.pem}", "https://"},
                                {"url: 'http://u:p@a', api_key: k", "holds a login"}});
  expect_refusals([](const std::string& keys) { return search_with("url: 'http://a', " + keys); },
                  {{"user: ann", "needs \"password\""},
                   {"user: a, password: b, api_key: c", "two ways to log in"},
                   {R"(api_key: "a\nX-Other: b")", "control character"},
                   {"aws_region: 'eu:west'", "not a name of AWS"},
                   {"aws_region: eu-west-1, aws_access_key_id: a", "aws_secret_access_key"},
                   {"timeout: 0s", "above zero"},
                   {"mappings: {propertys: {}}", "did you mean \"properties\""},
                   {"mappings: {_source: {enabled: false}}", "unknown key"},
                   {"settings: '{}'", "must be a map"},
                   {"target: 'a*{collection}'", "without spaces"},
                   {"target: '.{collection}'", "starts with none"}});
}

TEST(SearchConfig, GivesEveryCollectionALegalName) {
  const SinkConfig sink = parsed(search_with("url: 'http://a', target: '{collection}'")).sinks[0];
  EXPECT_EQ(must(target_name(sink, {"shop", "Order Items,*"})), "order_items__");
  EXPECT_EQ(must(target_name(sink, {"shop", "Заказы"})), "заказы");
  EXPECT_EQ(must(target_name(sink, {"shop", "*all"})), "xall");
}

TEST(HttpAccess, TakesAwsKeysFromOnePlaceOnly) {
  const Environment all_set = [](const std::string& name) { return name; };
  const Environment none_set = [](const std::string&) { return std::nullopt; };
  const auto read = [&](const std::string& keys, const Environment& environment) {
    const config::Node sink =
        must(config::parse_yaml("{aws_region: x, " + keys + "}", "f", none_set));
    return config::read_http_access(sink, "es", environment);
  };
  EXPECT_EQ(must(read("", all_set)).aws->session_token, "AWS_SESSION_TOKEN");
  EXPECT_EQ(
      must(read("aws_access_key_id: a, aws_secret_access_key: b", all_set)).aws->session_token, "");
  EXPECT_THAT(refusal(read("", none_set)), testing::HasSubstr("AWS_ACCESS_KEY_ID"));
}

}  // namespace
}  // namespace leafcutter::config_test
