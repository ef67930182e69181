#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace leafcutter::bson {

/// The dotted paths at which two JSON objects differ, in value or in type: 1 is not 1.0. The one
/// path is empty if the texts differ as a whole: one is no object, or only their layout differs.
[[nodiscard]] std::vector<std::string> differing_json_paths(std::string_view expected,
                                                            std::string_view stored);

/// One text for all that differ only in the order of names and the spelling of numbers. Empty if
/// `json` is not valid.
[[nodiscard]] std::string by_value(std::string_view json);

}  // namespace leafcutter::bson
