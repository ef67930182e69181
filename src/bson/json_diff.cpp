#include "bson/json_diff.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace leafcutter::bson {
namespace {

using Json = nlohmann::json;
using Paths = std::vector<std::string>;

void compare(const Json& expected, const Json& stored, const std::string& path, Paths& paths);

void compare_objects(const Json& expected, const Json& stored, const std::string& prefix,
                     Paths& paths) {
  for (const auto& [name, value] : expected.items()) {
    if (const auto other = stored.find(name); other != stored.end()) {
      compare(value, *other, prefix + name, paths);
    } else {
      paths.push_back(prefix + name);
    }
  }
  for (const auto& [name, value] : stored.items()) {
    if (!expected.contains(name)) paths.push_back(prefix + name);
  }
}

bool same_leaf(const Json& left, const Json& right) {
  if (left.type() != right.type() || left.is_structured() || left != right) return false;
  return !left.is_number_float() ||
         std::signbit(left.get<double>()) == std::signbit(right.get<double>());
}

// Goes only as deep as both do, so a stored text of any depth cannot exhaust the stack.
void compare(const Json& expected, const Json& stored, const std::string& path, Paths& paths) {
  if (expected.is_object() && stored.is_object()) {
    compare_objects(expected, stored, path + '.', paths);
  } else if (expected.is_array() && stored.is_array() && expected.size() == stored.size()) {
    for (std::size_t at = 0; at < expected.size(); ++at) {
      compare(expected[at], stored[at], path + '.' + std::to_string(at), paths);
    }
  } else if (!same_leaf(expected, stored)) {
    paths.push_back(path);
  }
}

/// A number is an int64 wherever one equals it, and else a double.
void settle_number(Json& value) {
  constexpr double two_to_63 = 9'223'372'036'854'775'808.0;
  if (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX) {
    value = value.get<double>();
  } else if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (number == std::trunc(number) && number >= -two_to_63 && number < two_to_63) {
      value = static_cast<std::int64_t>(number);
    }
  }
}

void settle_numbers(Json& value) {
  if (!value.is_structured()) return settle_number(value);
  for (Json& member : value) settle_numbers(member);
}

}  // namespace

std::string by_value(std::string_view json) {
  Json parsed = Json::parse(json, nullptr, false);
  if (parsed.is_discarded()) return {};
  settle_numbers(parsed);
  return parsed.dump();
}

Paths differing_json_paths(std::string_view expected, std::string_view stored) {
  if (expected == stored) return {};
  const Json left = Json::parse(expected, nullptr, false);
  const Json right = Json::parse(stored, nullptr, false);
  Paths paths;
  if (left.is_object() && right.is_object()) compare_objects(left, right, "", paths);
  if (paths.empty()) paths.emplace_back();
  return paths;
}

}  // namespace leafcutter::bson
