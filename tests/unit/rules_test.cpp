#include "rules/route.h"
#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

/// Rules, a document and what leaves. The JSON is written with single quotes.
struct Example {
  std::string rules;
  std::string given;
  std::string expected;
};

bson::OwnedDocument loose_json(std::string text) {
  std::ranges::replace(text, '\'', '"');
  return json(text);
}

bson::OwnedDocument after(const std::string& rules, const std::string& document) {
  const Config config = parsed(users_with(rules));
  std::string out;
  make_route(config, config.sinks.at(0), {"shop", "users"}, {})
      .value()
      .fields.apply(loose_json(document).view(), out);
  return bson::OwnedDocument(out);
}

void expect_examples(std::initializer_list<Example> examples) {
  for (const Example& one : examples) {
    const bson::OwnedDocument result = after(one.rules, one.given);
    EXPECT_EQ(result, loose_json(one.expected)) << one.rules << " on " << one.given << " gave "
                                                << bson::to_extended_json(result.view().as_value());
  }
}

/// A published test value: HMAC-SHA-256 under the key "key".
const std::string fox = "'The quick brown fox jumps over the lazy dog'";
const std::string fox_hash = "'f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8'";

TEST(FieldRules, ExcludeReachesAFieldInEveryShape) {
  const std::string rule = "exclude: [cards.pin]";
  expect_examples({
      {rule, "{'cards': {'pin': 1, 'n': 2, 'pin': 3}, 'pin': 4}", "{'cards': {'n': 2}, 'pin': 4}"},
      {rule, "{'cards': [{'pin': 1}, 5, [[{'pin': 2}]]]}", "{'cards': [{}, 5, [[{}]]]}"},
      {rule, "{'cards': {'0': {'pin': 1}, 'x': {'pin': 2}}}",
       "{'cards': {'0': {}, 'x': {'pin': 2}}}"},
      {rule, "{'cards.pin': 1, 'cards.0.pin': 2, 'cards.pin.x': 3, 'cards.pins': 4}",
       "{'cards.pins': 4}"},
      {"exclude: [a.b.c]", "{'a.b': {'c': 1}, 'a': {'b.c': 2}}", "{'a.b': {}, 'a': {}}"},
      {"exclude: [a.0.b]", "{'a': [{'b': 1}, {'b': 2}]}", "{'a': [{}, {'b': 2}]}"},
      {"exclude: [a.1]", "{'a': [1, 2, 3], 'a': {'1': 1, '2': 2}}", "{'a': [1, 3], 'a': {'2': 2}}"},
      {"exclude: [a]", "{'_id': {'a': 1}, 'a': 2}", "{'_id': {'a': 1}}"},
  });
}

TEST(FieldRules, IncludeLetsOnlyWhatItNamesThrough) {
  expect_examples({
      {"include: [sku]", "{'new': 1, '_id': 2, 'sku': {'a': 3}, 'sku.b': 4, '_id.c': 5}",
       "{'_id': 2, 'sku': {'a': 3}}"},
      {"include: []", "{'_id': 1, 'a': 2}", "{'_id': 1}"},
      {"include: [_id.a]", "{'_id': {'a': 1, 'b': 2}}", "{'_id': {'a': 1, 'b': 2}}"},
      {"include: [a.b]", "{'a': [1, {'b': 2, 'c': 3}, [4, {'b': 5}]], 'a': 6, 'a.b': 7}",
       "{'a': [{'b': 2}, [{'b': 5}]], 'a.b': 7}"},
      {"include: [a.b]", "{'a': {'0': {'b': 1}}}", "{'a': {}}"},
      {"include: [a], exclude: [a.b]", "{'a': {'b': 1, 'c': 2}, 'd': 3}", "{'a': {'c': 2}}"},
  });
}

TEST(FieldRules, AStringHashesAsAnyOtherToolWouldHashIt) {
  expect_examples({
      {"hash: [a]", "{'a': " + fox + ", 'b': 1}", "{'a': " + fox_hash + ", 'b': 1}"},
      {"hash: [a]", "{'a': [null, [" + fox + "]]}", "{'a': [null, [" + fox_hash + "]]}"},
      {"hash: [a.b], rename: {a: c}", "{'a': [{'b': " + fox + "}]}",
       "{'c': [{'b': " + fox_hash + "}]}"},
  });
}

TEST(FieldRules, EqualValuesHashAlikeAndOthersDoNot) {
  const auto hash_of = [](const std::string& value, const std::string& rules = "hash: [a]") {
    return std::string(after(rules, "{'a': " + value + "}")["a"].as_string());
  };
  // Python: hmac.new(b"key", b"\xff\x12" + (5).to_bytes(8, "little"), "sha256").hexdigest()
  for (const char* five : {"5", "5.0", "{'$numberLong': '5'}", "{'$numberDecimal': '5.00'}"}) {
    EXPECT_EQ(hash_of(five), "7315f865c833ba41609c3e6f1505891e294ef1c0157c398931e718023cacd168");
  }
  EXPECT_NE(hash_of("'5'"), hash_of("5"));
  EXPECT_NE(hash_of("{'b': 1}"), hash_of("{'b': 2}"));
  EXPECT_EQ(hash_of("{'b': 1, 'pin': 2}", "hash: [a, a.b], exclude: [a.pin], rename: {a.b: a.c}"),
            hash_of("{'b': 1.0}"));
}

TEST(FieldRules, RenameNeitherLosesNorDoublesAField) {
  expect_examples({
      {"rename: {a: b}", "{'x': 1, 'a': 2, 'y': 3}", "{'x': 1, 'b': 2, 'y': 3}"},
      {"rename: {a: b}", "{'b': 1}", "{'b': 1}"},
      {"rename: {a: b}", "{'a': 1, 'b': 2}", "{'a': 1, 'b': 2}"},
      {"rename: {a: b}, include: [a]", "{'a': 1, 'b': 2}", "{'b': 1}"},
      {"rename: {a: x, a.b: a.c}", "{'a': [{'b': 1}, {'c': 2, 'b': 3}]}",
       "{'x': [{'c': 1}, {'c': 2, 'b': 3}]}"},
  });
}

TEST(FieldRules, WithoutRulesADocumentIsAppendedAsItIs) {
  const bson::OwnedDocument document = loose_json("{'a': 1}");
  std::string out = "before";
  FieldRules().apply(document.view(), out);
  EXPECT_EQ(out, "before" + std::string(document.view().bytes()));
  EXPECT_TRUE(FieldRules(MergedRules(), "key").changes_nothing());
  EXPECT_FALSE(FieldRules({.include = std::vector<std::string>()}, "").changes_nothing());
}

}  // namespace
}  // namespace leafcutter::config_test
