#pragma once

#include <string>
#include <string_view>

#include "bson/view.h"

/// The objects in which Extended JSON, legacy or not, names a type: {"$oid": "…"}.
namespace leafcutter::bson {

/// Whether a wrapper starts with this name.
[[nodiscard]] bool starts_wrapper(std::string_view name);

/// Sets `bytes` to the value that `object` stands for, whose own members are unwrapped already.
/// Type::missing if it is not exactly a wrapper.
[[nodiscard]] Type unwrap(Document object, std::string& bytes);

}  // namespace leafcutter::bson
