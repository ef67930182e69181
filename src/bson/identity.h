#pragma once

#include <cstdint>
#include <string>

#include "bson/view.h"

/// When two `_id`s are the same one, as MongoDB judges without a collation: 5, 5L, 5.0 and the
/// decimal 5.00 are, at any depth, and so are a string and a symbol; {a, b} and {b, a} are not.
namespace leafcutter::bson {

/// Bytes that are equal exactly for the same `_id`. They are stored, so their form is fixed: the
/// type and the bytes of one BSON value that equals `id`, an int64 wherever one does.
[[nodiscard]] std::string canonical_id(Value id);

[[nodiscard]] bool same_id(Value left, Value right);

/// Equal for the same `_id`, with all 64 bits well mixed. Allocates nothing for common types.
[[nodiscard]] std::uint64_t id_hash(Value id);

struct IdHash {
  std::size_t operator()(Value id) const { return id_hash(id); }
};

struct SameId {
  bool operator()(Value left, Value right) const { return same_id(left, right); }
};

}  // namespace leafcutter::bson
