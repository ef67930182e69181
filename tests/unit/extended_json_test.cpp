#include "bson/extended_json.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bson/json.h"
#include "bson/spelling.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter::bson {
namespace {

std::string written(Value value, JsonForm form) {
  // In a buffer of its exact size, so that a sanitizer sees any read past the end.
  const std::vector<char> exact(value.bytes.begin(), value.bytes.end());
  std::string out;
  append_json({value.type, {exact.data(), exact.size()}}, form, out);
  return out;
}

bool is_utf8(std::string_view text) {
  while (!text.empty() && character_size(text) > 0) text.remove_prefix(character_size(text));
  return text.empty();
}

bool can_read_back(Value value, bool is_in_array_or_scope = false) {
  // libbson garbles these there, and ends code at a NUL.
  constexpr std::array fragile{Type::code, Type::code_with_scope, Type::db_pointer};
  if (is_in_array_or_scope && std::ranges::contains(fragile, value.type)) return false;
  if (value.type == Type::code && value.as_string().contains('\0')) return false;
  if (value.type == Type::float64) return !std::isnan(load<double>(&value.bytes.front()));
  if (value.type == Type::code_with_scope) {
    const std::size_t code = encoded_size(Type::code, &value.bytes[4]);
    return can_read_back({Type::document, value.bytes.substr(4 + code)}, true);
  }
  const bool is_inside = is_in_array_or_scope || value.type == Type::array;
  for (const Element& field : value.as_document()) {
    if (!is_utf8(field.name) || !can_read_back(field.value, is_inside)) return false;
  }
  return is_utf8(value.as_string());
}

TEST(ExtendedJson, EveryTypeHasItsCanonicalAndItsRelaxedForm) {
  struct Forms {
    std::string canonical;
    std::string relaxed;  ///< Empty if it is the same.
  };
  const std::initializer_list<Forms> all = {
      {R"({"$numberInt":"-5"})", "-5"},
      {R"({"$numberLong":"9007199254740993"})", "9007199254740993"},
      {R"({"$numberDouble":"-0.0"})", "-0.0"},
      {R"({"$numberDouble":"1e+300"})", "1e+300"},
      {R"({"$numberDouble":"NaN"})"},
      {R"({"$numberDouble":"-Infinity"})"},
      {R"({"$numberDecimal":"1234567890123456789012345678901.230"})"},
      {R"({"$oid":"65a1b2c3d4e5f60718293a4b"})"},
      {R"({"$date":{"$numberLong":"0"}})", R"({"$date":"1970-01-01T00:00:00Z"})"},
      {R"({"$date":{"$numberLong":"253402300799999"}})", R"({"$date":"9999-12-31T23:59:59.999Z"})"},
      {R"({"$date":{"$numberLong":"253402300800000"}})"},
      {R"({"$date":{"$numberLong":"-1"}})"},
      {R"({"$binary":{"base64":"ABEiM0RVZneImaq7zN3u/w==","subType":"04"}})"},
      {R"({"$binary":{"base64":"YWI=","subType":"02"}})"},
      {R"({"$timestamp":{"t":4294967295,"i":2}})"},
      {R"({"$regularExpression":{"pattern":"^\\d","options":"i"}})"},
      {R"({"$symbol":"s"})"},
      {R"({"$code":"x"})"},
      {R"({"$code":"x","$scope":{"x":{"$numberInt":"1"}}})", R"({"$code":"x","$scope":{"x":1}})"},
      {R"({"$dbPointer":{"$ref":"c","$id":{"$oid":"65a1b2c3d4e5f60718293a4b"}}})"},
      {R"([{"$minKey":1},{"$maxKey":1},{"$undefined":true},null,true,"a\n",{},[]])"},
      {R"({"a":true,"a":false})", R"({"a":true,"a#2":false})"},
  };
  for (const auto& [canonical, relaxed] : all) {
    const OwnedValue value = json_value(canonical);
    EXPECT_EQ(written(value.view(), JsonForm::canonical), canonical);
    EXPECT_EQ(written(value.view(), JsonForm::relaxed), relaxed.empty() ? canonical : relaxed);
  }
}

TEST(ExtendedJson, EveryDocumentIsOneLineOfValidJson) {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const OwnedDocument document = RandomBson(seed).document();
    for (const JsonForm form : {JsonForm::relaxed, JsonForm::canonical}) {
      const std::string text = written(document.view().as_value(), form);
      ASSERT_TRUE(nlohmann::json::accept(text)) << seed;
      ASSERT_EQ(text.find_first_of("\n\r"), std::string::npos) << seed;
    }
  }
}

TEST(ExtendedJson, LibbsonReadsTheCanonicalFormBackToTheSameBytes) {
  int compared = 0;
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    const OwnedDocument document = RandomBson(seed).document();
    if (!can_read_back(document.view().as_value())) continue;
    const std::string text = written(document.view().as_value(), JsonForm::canonical);
    ASSERT_TRUE(from_extended_json(text) == document) << seed << ": " << text;
    ++compared;
  }
  EXPECT_GT(compared, 2000);
}

}  // namespace
}  // namespace leafcutter::bson
