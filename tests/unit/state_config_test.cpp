#include <gmock/gmock.h>

#include "config/load.h"
#include "state/mongo_table.h"
#include "unit/outcomes.h"

namespace leafcutter {
namespace {

using testing::HasSubstr;

Result<Config> with_state(const std::string& state) {
  return parse_config(
      "source: {uri: 'mongodb://localhost'}\ncollections: ['*.*']\n"
      "sinks: {copy: {type: sqlite, path: copy.db}}\nstate: " +
          state,
      "shop.yaml", [](const std::string&) { return std::nullopt; });
}

TEST(StateConfig, TheSchemeChoosesTheStore) {
  for (const auto& [url, type] : {std::pair("mongodb://localhost/ops", StoreType::mongodb),
                                  {"mongodb+srv://db.invalid", StoreType::mongodb},
                                  {"redis://localhost/2", StoreType::redis},
                                  {"rediss://localhost", StoreType::redis}}) {
    const StateConfig state = must(with_state("|\n  " + std::string(url) + '\n')).state;
    EXPECT_EQ(state.type, type);
    EXPECT_EQ(state.url, url);
  }
  EXPECT_EQ(must(with_state("redis.db")).state.type, StoreType::sqlite);
}

TEST(StateConfig, AMistypedUrlIsRefusedAtItsLineAndNotQuoted) {
  for (const char* url : {"postgres://me:SECRET@localhost", "redis:/me:SECRET@localhost",
                          "me:SECRET@localhost", "redis://:SECRET@localhost:port"}) {
    const Error error = must_fail(with_state(url));
    EXPECT_EQ(error.cause, Cause::bad_input);
    EXPECT_THAT(error.text(), testing::AllOf(HasSubstr("shop.yaml:4"), Not(HasSubstr("SECRET"))));
  }
}

TEST(StateConfig, NoPatternMatchesTheStatesOwnCollection) {
  const NamePattern all{{"*", "*"}};
  EXPECT_FALSE(all.matches({"shop", std::string(state_collection)}));
}

}  // namespace
}  // namespace leafcutter
