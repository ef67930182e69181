#include "bson/identity.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "base/text.h"
#include "unit/outcomes.h"
#include "unit/random_bson.h"

namespace leafcutter::bson {
namespace {

/// Every digit of a number, without leading or trailing zeros, and the place of its point.
std::string exact_digits(Value number) {
  std::string text(1000, '\0');
  if (number.type == Type::decimal128) {
    const auto decimal = load<bson_decimal128_t>(&number.bytes.front());
    bson_decimal128_to_string(&decimal, text.data());
  } else if (number.type == Type::float64) {
    std::snprintf(text.data(), text.size(), "%.800E", load<double>(&number.bytes.front()));
  } else {
    text = std::to_string(number.as_integer());
  }
  text.resize(std::strlen(text.c_str()));
  const std::string sign = text.starts_with('-') ? "-" : "";
  text.erase(0, sign.size());
  if (text.starts_with('N')) return "NaN";
  if (text.starts_with('I')) return sign + "Infinity";

  const std::size_t mark = text.find('E');
  const int exponent = mark == std::string::npos ? 0 : std::stoi(text.substr(mark + 1));
  std::string digits = text.substr(0, mark);
  const std::size_t point = std::min(digits.find('.'), digits.size());
  std::erase(digits, '.');
  const std::size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return "0";
  return sign + digits.substr(first, digits.find_last_not_of('0') - first + 1) + "@" +
         std::to_string(exponent + static_cast<int>(point - first));
}

std::string naive_identity(Value value) {
  const Type type = value.type == Type::symbol ? Type::string : value.type;
  if (std::set{Type::int32, Type::int64, Type::float64, Type::decimal128}.contains(type)) {
    return exact_digits(value);
  }
  std::string text = std::to_string(static_cast<int>(type)) + "(";
  if (type == Type::code_with_scope) {
    const std::size_t scope = 4 + encoded_size(Type::code, &value.bytes[4]);
    return text + naive_identity({Type::document, value.bytes.substr(scope)}) + ")";
  }
  if (!value.is_container()) return text + hex(value.bytes) + ")";
  for (const Element& field : value.as_document()) {
    text += hex(field.name) + ":" + naive_identity(field.value) + ",";
  }
  return text + ")";
}

void expect_agreement_with_naive_identity(const std::vector<OwnedValue>& ids) {
  std::vector<std::string> naive;
  naive.reserve(ids.size());
  for (const OwnedValue& id : ids) naive.push_back(naive_identity(id.view()));
  for (std::size_t one = 0; one < ids.size(); ++one) {
    for (std::size_t other = 0; other <= one; ++other) {
      const Value left = ids[one].view();
      const Value right = ids[other].view();
      const bool same = naive[one] == naive[other];
      ASSERT_EQ(same_id(left, right), same) << naive[one] << " and " << naive[other];
      ASSERT_EQ(canonical_id(left) == canonical_id(right), same) << naive[one];
      ASSERT_EQ(id_hash(left) == id_hash(right), same) << naive[one];
    }
  }
}

TEST(Identity, RandomIdsAreTheSameExactlyWhenTheirExactValuesAre) {
  RandomBson random(1);
  std::vector<OwnedValue> ids(400);
  for (OwnedValue& id : ids) id = random.below(2) == 0 ? random.id() : random.number();
  expect_agreement_with_naive_identity(ids);
}

TEST(Identity, ADecimalEqualsADoubleOnlyIfEveryDigitDoes) {
  RandomBson random(2);
  for (int round = 0; round < 3000; ++round) {
    const auto mantissa = static_cast<double>(random.below(std::size_t{1} << random.below(54)));
    const double number = std::ldexp(-mantissa, static_cast<int>(random.below(140)) - 60);
    std::array<char, 64> rounded{};
    std::snprintf(rounded.data(), rounded.size(), "%.33E", number);
    expect_agreement_with_naive_identity({double_value(number), decimal_value(rounded.data())});
  }
}

TEST(Identity, NumbersCompareByValueAtAnyDepthAndFieldsInOrder) {
  const auto same = [](const std::string& left, const std::string& right) {
    return same_id(json_value(left).view(), json_value(right).view());
  };
  EXPECT_TRUE(same(R"({"a": [5]})", R"({"a": [{"$numberDecimal": "5.00"}]})"));
  EXPECT_TRUE(same("-0.0", "0"));
  EXPECT_TRUE(same("0.5", R"({"$numberDecimal": "0.5"})"));
  EXPECT_TRUE(same(R"({"$numberDouble": "NaN"})", R"({"$numberDecimal": "NaN"})"));
  EXPECT_FALSE(same("0.1", R"({"$numberDecimal": "0.1"})"));
  EXPECT_FALSE(same("9007199254740993", "9007199254740992.0"));
  EXPECT_FALSE(same("5", R"("5")"));
  EXPECT_FALSE(same(R"({"a": 1, "b": 2})", R"({"b": 2, "a": 1})"));
}

TEST(Identity, TheStoredFormIsFixed) {
  EXPECT_EQ(hex(canonical_id(double_value(5).view())), "120500000000000000");
  EXPECT_EQ(hex(canonical_id(string_value("a", Type::symbol).view())), "02020000006100");
  EXPECT_EQ(hex(canonical_id(decimal_value("0.10").view())), "1301000000000000000000000000003e30");
}

}  // namespace
}  // namespace leafcutter::bson
