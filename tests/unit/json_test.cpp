#include "bson/json.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "bson/json_diff.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter::bson {
namespace {

using Json = nlohmann::ordered_json;
using testing::ElementsAre;
using testing::IsEmpty;

std::string plain(const std::string& extended) {
  return to_plain_json(json_value(extended).view());
}

/// nlohmann::json is the judge of what is valid UTF-8.
std::string naive_text(std::string_view text) {
  const auto is_valid = [](std::string_view part) {
    const Json json = part;
    return json.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
           json.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::string out;
  while (!text.empty()) {
    std::size_t size = 1;
    while (size <= 4 && !is_valid(text.substr(0, size))) ++size;
    out += size <= 4 ? std::string(text.substr(0, size)) : R"(\x)" + hex(text.substr(0, 1));
    text.remove_prefix(size <= 4 ? size : 1);
  }
  return out;
}

std::string naive_date(std::int64_t milliseconds) {
  const std::int64_t fraction = ((milliseconds % 1000) + 1000) % 1000;
  const std::time_t seconds = (milliseconds / 1000) - (milliseconds % 1000 < 0 ? 1 : 0);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  const int year = parts.tm_year + 1900;
  return fmt::format(
      "{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z",
      year >= 0 && year <= 9999 ? fmt::format("{:04}", year) : fmt::format("{:+07}", year),
      parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, fraction);
}

Json naive_json(Value value);

Json naive_object(Document document) {
  std::set<std::string> real_names;
  for (const Element& field : document) real_names.insert(naive_text(field.name));
  Json object = Json::object();
  for (const Element& field : document) {
    const std::string base = naive_text(field.name);
    std::string name = base;
    for (int number = 2; object.contains(name) || (name != base && real_names.contains(name));) {
      name = fmt::format("{}#{}", base, number++);
    }
    object[name] = naive_json(field.value);
  }
  return object;
}

Json naive_json(Value value) {
  switch (value.type) {
    case Type::document:
      return naive_object(value.as_document());
    case Type::array: {
      Json array = Json::array();
      for (const Element& item : value.as_document()) array.push_back(naive_json(item.value));
      return array;
    }
    case Type::string:
    case Type::symbol:
    case Type::code:
      return naive_text(value.as_string());
    case Type::int32:
    case Type::int64:
      return value.as_integer();
    case Type::date:
      return naive_date(value.as_integer());
    case Type::object_id:
      return hex(value.bytes);
    case Type::float64:
      if (const auto number = load<double>(&value.bytes.front()); std::isfinite(number)) {
        return number;
      }
      [[fallthrough]];
    default:
      // EveryTypeHasItsDocumentedForm pins these.
      return Json::parse(to_plain_json(value));
  }
}

TEST(PlainJson, EveryTypeHasItsDocumentedForm) {
  const std::initializer_list<std::pair<std::string, std::string>> forms = {
      {R"([1, 1.0, -0.0, 0.1, 1e300, true, false, null, {}, []])",
       R"([1,1.0,-0.0,0.1,1e+300,true,false,null,{},[]])"},
      {"9007199254740993", "9007199254740993"},
      {R"({"$numberDouble": "NaN"})", R"("NaN")"},
      {R"({"$numberDouble": "Infinity"})", R"("Infinity")"},
      {R"({"$numberDouble": "-Infinity"})", R"("-Infinity")"},
      {R"({"$numberDecimal": "1234567890123456789012345678901.230"})",
       R"("1234567890123456789012345678901.230")"},
      {R"({"$oid": "65a1b2c3d4e5f60718293a4b"})", R"("65a1b2c3d4e5f60718293a4b")"},
      {R"({"$date": "2024-02-29T23:59:58.007Z"})", R"("2024-02-29T23:59:58.007Z")"},
      {R"({"$date": {"$numberLong": "-62167219200000"}})", R"("0000-01-01T00:00:00.000Z")"},
      {R"({"$date": {"$numberLong": "316516204800000"}})", R"("+012000-01-01T00:00:00.000Z")"},
      {R"({"$date": {"$numberLong": "-9223372036854775808"}})",
       R"("-292275055-05-16T16:47:04.192Z")"},
      {R"({"$binary": {"base64": "ABEiM0RVZneImaq7zN3u/w==", "subType": "04"}})",
       R"("00112233-4455-6677-8899-aabbccddeeff")"},
      {R"({"$binary": {"base64": "YWI=", "subType": "04"}})", R"("YWI=")"},
      {R"({"$binary": {"base64": "YWI=", "subType": "02"}})", R"("YWI=")"},
      {R"({"$timestamp": {"t": 4294967295, "i": 2}})", R"({"t":4294967295,"i":2})"},
      {R"({"$regularExpression": {"pattern": "^\\d", "options": "i"}})", R"("/^\\d/i")"},
      {R"j({"$code": "f()"})j", R"j("f()")j"},
      {R"({"$code": "x", "$scope": {"x": 1}})", R"({"$code":"x","$scope":{"x":1}})"},
      {R"({"$dbPointer": {"$ref": "c", "$id": {"$oid": "65a1b2c3d4e5f60718293a4b"}}})",
       R"({"$ref":"c","$id":"65a1b2c3d4e5f60718293a4b"})"},
      {R"([{"$minKey": 1}, {"$maxKey": 1}, {"$undefined": true}])",
       R"([{"$minKey":1},{"$maxKey":1},null])"},
  };
  for (const auto& [extended, expected] : forms) EXPECT_EQ(plain(extended), expected);
}

TEST(PlainJson, RandomDocumentsReadBackAsANaiveWriterWouldHaveThem) {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const OwnedDocument document = RandomBson(seed).document();
    // In a buffer of its exact size, so that a sanitizer sees any read past the end.
    const std::vector<char> exact(document.view().bytes().begin(), document.view().bytes().end());
    std::string text = "kept";
    append_plain_json({Type::document, {exact.data(), exact.size()}}, text);
    ASSERT_TRUE(text.starts_with("kept"));
    ASSERT_EQ(Json::parse(text.substr(4)).dump(), naive_object(document.view()).dump()) << seed;
  }
}

TEST(PlainJson, EveryByteIsEscapedRightAtEveryOffset) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string odd(1, static_cast<char>(byte));
    for (std::size_t offset = 0; offset < 34; ++offset) {
      const auto padded = [&](const std::string& middle) {
        return std::string(33, 'a').insert(offset, middle);
      };
      ASSERT_EQ(Json::parse(to_plain_json(string_value(padded(odd)).view())),
                padded(naive_text(odd)));
    }
  }
}

TEST(PlainJson, ARepeatedNameIsNumberedAndTakesNoOtherFieldsName) {
  EXPECT_EQ(plain(R"({"a": 1, "a": 2, "a#2": 3, "a": 4})"), R"({"a":1,"a#3":2,"a#2":3,"a#4":4})");
}

TEST(PlainJson, WideAndDeepDocumentsKeepEveryField) {
  Builder wide;
  for (int field = 0; field < 3000; ++field) wide.int32(std::to_string(field % 1000), field);
  EXPECT_EQ(nlohmann::json::parse(to_plain_json(wide.finish().view().as_value())).size(), 3000);

  Builder deep;
  for (int level = 0; level < 100; ++level) deep.int32("a", level).open("a");
  const OwnedDocument nested = deep.finish();
  EXPECT_EQ(to_plain_json(nested.view().as_value()), naive_object(nested.view()).dump());
}

TEST(JsonDiff, NamesEachPathThatDiffersInValueOrType) {
  EXPECT_THAT(
      differing_json_paths(R"({"a":1,"b":{"c":[1,2],"d":0.0,"e":[1]},"f":1,"same":[{}]})",
                           R"({"a":1.0,"b":{"c":[1,3],"d":-0.0,"e":[]},"g":1,"same":[{}]})"),
      ElementsAre("a", "b.c.1", "b.d", "b.e", "f", "g"));
  EXPECT_THAT(differing_json_paths(R"({"a":1})", R"({"a":1})"), IsEmpty());
}

TEST(JsonDiff, GarbageDiffersAsAWhole) {
  for (const char* stored : {"", "{", "[1]", "\xff", R"({"a":1e999})", R"({ "a": 1 })"}) {
    EXPECT_THAT(differing_json_paths(R"({"a":1})", stored), ElementsAre("")) << stored;
  }
  const std::string abyss = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_THAT(differing_json_paths(R"({"a":[1]})", R"({"a":)" + abyss + "}"), ElementsAre("a.0"));
}

}  // namespace
}  // namespace leafcutter::bson
