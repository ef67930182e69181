#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "bson/view.h"

namespace leafcutter::bson {

/// Appends the bytes of the one value that `json` stands for to `out`, and gives its type. It reads
/// what append_java_json writes as `canonical`, `relaxed` or `legacy`; an object that only
/// resembles a type's wrapper is a document. On any other text it appends nothing, and fails with
/// Remedy::reject and a reason that quotes none of it.
[[nodiscard]] Result<Type> append_value_of_json(std::string_view json, std::string& out);

}  // namespace leafcutter::bson
