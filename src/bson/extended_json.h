#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bson/view.h"

namespace leafcutter::bson {

/// A value as relaxed Extended JSON, for showing a key to a person.
[[nodiscard]] std::string to_extended_json(Value value);

[[nodiscard]] std::optional<OwnedDocument> from_extended_json(std::string_view json);

}  // namespace leafcutter::bson
