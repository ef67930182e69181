#pragma once

#include <string>

#include "bson/view.h"

namespace leafcutter::bson {

/// Appends plain JSON, whose forms docs/json.md lists. Whatever the value, that is valid JSON in
/// valid UTF-8, with no name twice in one object.
void append_plain_json(Value value, std::string& out);

[[nodiscard]] std::string to_plain_json(Value value);

}  // namespace leafcutter::bson
