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

}  // namespace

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
