#pragma once

#include <cstdint>

#include "bson/view.h"

/// Which partition an `_id` belongs to. Checkpoints depend on it, so it must never change.
namespace leafcutter::bson {

/// Equal for the same `_id`. It is what MongoDB's `$toHashedIndexKey` gives, unless the id holds a
/// number that is no int64, or code with a scope. The server rounds such a number, a decimal
/// differently from the double that equals it, and would crowd all below 1 into one partition.
[[nodiscard]] std::int64_t partition_hash(Value id);

/// From 1 to `count`. Any value has one, also a foreign id.
[[nodiscard]] std::int32_t partition_of(Value id, std::int32_t count);

}  // namespace leafcutter::bson
