#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/error.h"
#include "bson/extended_json.h"

namespace leafcutter {

/// The value; an error fails the test with its text.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().text());
  return *std::move(result);
}

/// The error; success fails the test.
template <class T>
Error must_fail(Result<T> result) {
  if (result) throw std::runtime_error("succeeded, and should have failed");
  return std::move(result).error();
}

/// One value, from Extended JSON.
inline bson::OwnedValue json_value(const std::string& json) {
  return bson::OwnedValue(bson::from_extended_json(R"({"v": )" + json + "}").value()["v"]);
}

}  // namespace leafcutter
