#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "bson/extended_json.h"
#include "config/load.h"

namespace leafcutter::config_test {

inline const std::string source_line = "source: {uri: 'mongodb://source'}\n";
inline const std::string sinks_line = "sinks: {copy: {type: sqlite, path: copy.db}}\n";
inline const std::string minimal = source_line + "collections: [shop.users]\n" + sinks_line;

inline Result<Config> parse(std::string_view text) {
  const std::map<std::string, std::string> variables{{"URI", "mongodb://ann:hunter2@db"},
                                                     {"KEY", "hunter2"},
                                                     {"EMPTY", ""},
                                                     {"TEN", "10"},
                                                     {"ODD", "a: [${TEN} # b"}};
  return parse_config(text, "etc/shop.yaml", [&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

inline Config parsed(std::string_view text) {
  Result<Config> config = parse(text);
  if (!config) throw std::runtime_error(config.error().text());
  return *std::move(config);
}

/// A file with `collections` on line 3 and the sink's further keys on line 4.
inline std::string file_with(const std::string& collections, const std::string& sink = "") {
  return source_line + "hash_key: key\ncollections: {" + collections +
         "}\nsinks: {copy: {type: sqlite, path: copy.db, " + sink + "}}\n";
}

inline std::string users_with(const std::string& rules) {
  return file_with("shop.users: {" + rules + "}");
}

template <class T>
std::string refusal(const Result<T>& result) {
  if (result) return "accepted";
  EXPECT_EQ(result.error().cause, Cause::bad_input);
  return result.error().text();
}

struct Case {
  std::string given;
  std::string expected;
};

/// Each case, made into a file, is refused with a message that holds the expected text.
template <class MakeFile>
void expect_refusals(MakeFile make_file, std::initializer_list<Case> cases) {
  for (const Case& one : cases) {
    EXPECT_THAT(
        refusal(parse(make_file(one.given))),
        testing::AllOf(testing::StartsWith("etc/shop.yaml:"), testing::HasSubstr(one.expected)))
        << one.given;
  }
}

inline bson::OwnedDocument json(std::string_view text) {
  return bson::from_extended_json(text).value();
}

}  // namespace leafcutter::config_test
