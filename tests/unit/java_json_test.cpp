#include "bson/java_json.h"

#include <gmock/gmock.h>

#include <cmath>

#include "bson/json.h"
#include "bson/json_reader.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter::bson {
namespace {

using testing::HasSubstr;

std::string java(const OwnedValue& value, JsonForm form = JsonForm::legacy) {
  std::string out;
  append_java_json(value.view(), {.form = form}, out);
  return out;
}

OwnedValue read(std::string_view json) {
  std::string bytes;
  const Type type = must(append_value_of_json(json, bytes));
  return OwnedValue({type, bytes});
}

TEST(JavaJson, EachTypeIsSpeltAsTheConnectorsFormattersDo) {
  struct Case {
    std::string canonical;
    std::string legacy;  ///< Empty: as the one before.
    std::string simplified;
  };
  const std::vector<Case> cases{
      {R"({"$oid": "65a1b2c3d4e5f60718293a4b"})", "", R"("65a1b2c3d4e5f60718293a4b")"},
      {R"({"$numberInt": "42"})", "42", ""},
      {R"({"$numberLong": "42"})", "", "42"},
      {R"({"$numberDouble": "1.0"})", "1.0", ""},
      {R"({"$numberDouble": "-Infinity"})", "-Infinity", R"({"$numberDouble": "-Infinity"})"},
      {R"({"$numberDouble": "NaN"})", "NaN", R"({"$numberDouble": "NaN"})"},
      {R"({"$numberDecimal": "10.750"})", "", R"("10.750")"},
      {R"({"$date": {"$numberLong": "1577863627000"}})", R"({"$date": 1577863627000})",
       R"("2020-01-01T07:27:07Z")"},
      {R"({"$date": {"$numberLong": "120"}})", R"({"$date": 120})", R"("1970-01-01T00:00:00.12Z")"},
      {R"({"$date": {"$numberLong": "316516204800000"}})", R"({"$date": 316516204800000})",
       R"("+12000-01-01T00:00:00Z")"},
      {R"({"$date": {"$numberLong": "-62198755200000"}})", R"({"$date": -62198755200000})",
       R"("-0001-01-01T00:00:00Z")"},
      {R"({"$binary": {"base64": "YWI=", "subType": "8A"}})",
       R"({"$binary": "YWI=", "$type": "8A"})", R"("YWI=")"},
      {R"({"$binary": {"base64": "YWI=", "subType": "02"}})",
       R"({"$binary": "YWI=", "$type": "02"})", R"("YWI=")"},
      {R"({"$timestamp": {"t": 4294967295, "i": 2}})", "", ""},
      {R"({"$regularExpression": {"pattern": "^a", "options": "i"}})",
       R"({"$regex": "^a", "$options": "i"})",
       R"({"$regularExpression": {"pattern": "^a", "options": "i"}})"},
      {R"({"$symbol": "s"})", "", R"("s")"},
      {R"({"$code": "x", "$scope": {"x": true}})", "", ""},
      {R"({"a": [null, {"$minKey": 1}, []], "a": {"$undefined": true}, "b": {}})", "", ""},
  };
  for (const auto& [canonical, legacy_text, simplified] : cases) {
    const OwnedValue value = json_value(canonical);
    const std::string legacy = legacy_text.empty() ? canonical : legacy_text;
    EXPECT_EQ(java(value, JsonForm::canonical), canonical);
    EXPECT_EQ(java(value, JsonForm::legacy), legacy);
    EXPECT_EQ(java(value, JsonForm::simplified), simplified.empty() ? legacy : simplified);
    EXPECT_EQ(java(read(legacy), JsonForm::canonical), canonical);
  }
}

TEST(JavaJson, ADoubleHasAnExponentWhereJavaGivesItOne) {
  const std::vector<std::pair<double, std::string>> cases{{-0.0, "-0.0"},
                                                          {0.001, "0.001"},
                                                          {0.00099, "9.9E-4"},
                                                          {9999999.5, "9999999.5"},
                                                          {1e7, "1.0E7"},
                                                          {-1.5e10, "-1.5E10"},
                                                          {1e23, "1.0E23"},
                                                          {1e-300, "1.0E-300"},
                                                          {5e-324, "4.9E-324"},
                                                          {100, "100.0"},
                                                          {0x1p63, "9.223372036854776E18"}};
  for (const auto& [number, text] : cases) EXPECT_EQ(java(double_value(number)), text);
}

TEST(JavaJson, OnlyCharactersThatJavaPrintsStayRaw) {
  EXPECT_EQ(
      java(string_value("é蟻€/ \"\\\n\x01\x7f\u0301\u02b0\u2028🐜 and then a long plain end\x7f")),
      R"("é蟻€/ \"\\\n\u0001\u007f\u0301\u02b0\u2028\ud83d\udc1c and then a long plain end\u007f")");
}

TEST(JavaJson, OutsideKafkaLegacyIsValidJson) {
  std::string out;
  append_json(double_value(std::nan("")).view(), JsonForm::legacy, out);
  EXPECT_EQ(out, R"({"$numberDouble": "NaN"})");
}

TEST(JsonReader, ADocumentThatLooksLikeAWrapperComesBackAsADocument) {
  for (const std::string name : {"$numberInt", "$symbol", "$code", "$date", "$numberint"}) {
    const OwnedValue value(Builder().text(name, "5").finish().view().as_value());
    EXPECT_EQ(read(java(value, JsonForm::canonical)), value) << name;
  }
}

TEST(JsonReader, AnObjectThatIsNotExactlyAWrapperIsADocument) {
  for (const std::string_view text :
       {R"({"$oid": "65a1"})", R"({"$numberInt": "2147483648"})", R"({"$numberLong": 5})",
        R"({"$numberInt": "5", "a": 1})", R"({"a": 1, "$numberInt": "5"})",
        R"({"$date": "2026-02-30T00:00:00Z"})", R"({"$date": "2026-01-01T25:00:00Z"})",
        R"({"$binary": "Y=I=", "$type": "00"})", R"({"$binary": "YW!=", "$type": "00"})",
        R"({"$timestamp": {"t": -1, "i": 0}})", R"({"$regex": "\u0000", "$options": ""})",
        R"({"$numberDecimal": "1x"})", R"({"$minKey": 2})", R"({"$code": "x", "$scope": []})"}) {
    EXPECT_EQ(read(text).view().type, Type::document) << text;
  }
}

TEST(JsonReader, AByteThatIsNotUtf8IsToldFromItsSpelling) {
  const OwnedValue value = string_value("\\xff \xff \\\xc3 \\u005cxff");
  EXPECT_EQ(java(value), R"("\\xff \u005cxff \\\u005cxc3 \\u005cxff")");
  EXPECT_EQ(read(java(value)), value);
}

TEST(JsonReader, TextThatIsNotOneValueIsRefusedAndAddsNothing) {
  for (const std::string_view text : {"",
                                      " ",
                                      "1, 2",
                                      "1], [2",
                                      "1]",
                                      "{",
                                      R"({"a": })",
                                      R"({"a" 1})",
                                      R"({"a": 1,})",
                                      "[1,]",
                                      "nul",
                                      "NaNa",
                                      "[NaN 1]",
                                      "01",
                                      "1e999",
                                      R"("\q")",
                                      R"("\ud800")",
                                      "\"\xff\"",
                                      R"({"\u0000": 1})",
                                      "{} {}",
                                      "[1}",
                                      R"({"a": 1])"}) {
    std::string out = "kept";
    const Result<Type> type = append_value_of_json(text, out);
    ASSERT_FALSE(type) << text;
    EXPECT_EQ(type.error().remedy, Remedy::reject);
    EXPECT_EQ(out, "kept");
  }
}

TEST(JsonReader, DepthAndSizeAreBounded) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  std::string out;
  EXPECT_TRUE(append_value_of_json(nested(205), out));
  EXPECT_THAT(must_fail(append_value_of_json(nested(100'000), out)).message, HasSubstr("deeper"));
  std::string zeros(12'000'001, '0');
  for (std::size_t at = 1; at < zeros.size(); at += 2) zeros[at] = ',';
  EXPECT_THAT(must_fail(append_value_of_json('[' + zeros + ']', out)).message, HasSubstr("larger"));
}

}  // namespace
}  // namespace leafcutter::bson
