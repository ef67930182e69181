#include "bson/diff.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bson/extended_json.h"

namespace leafcutter::bson {
namespace {

using testing::ElementsAre;

std::vector<std::string> paths(std::string_view left, std::string_view right) {
  return differing_paths(from_extended_json(left).value().view(),
                         from_extended_json(right).value().view());
}

TEST(DifferingPaths, EqualDocumentsHaveNone) {
  EXPECT_THAT(paths(R"({"a": {"b": [1]}})", R"({"a": {"b": [1]}})"), ElementsAre());
}

TEST(DifferingPaths, NamesTheDeepestPathOfEachChangeInValueTypeOrPresence) {
  EXPECT_THAT(paths(R"({"a": {"b": [1, 2], "c": 1}, "n": 5, "x": 1})",
                    R"({"a": {"b": [1, 3], "c": 1}, "n": 5.0, "y": 1})"),
              ElementsAre("a.b.1", "n", "x", "y"));
  EXPECT_THAT(paths(R"({"a": [1]})", R"({"a": {"0": 1}})"), ElementsAre("a"));
}

TEST(DifferingPaths, NamesTheDocumentWhoseFieldsAreInAnotherOrder) {
  EXPECT_THAT(paths(R"({"a": 1, "b": 2})", R"({"b": 2, "a": 1})"), ElementsAre("(field order)"));
  EXPECT_THAT(paths(R"({"d": {"a": 1, "b": 2}})", R"({"d": {"b": 2, "a": 1}})"), ElementsAre("d"));
}

}  // namespace
}  // namespace leafcutter::bson
