#pragma once

#include <optional>
#include <span>
#include <vector>

#include "bson/view.h"

namespace leafcutter::bson {

/// For each of the distinct `ids`, the document that has it. A document that has none of them is
/// passed over: under a collation, asking for "a" can bring "A", which is another key here.
[[nodiscard]] std::vector<std::optional<Document>> match_ids(std::span<const Value> ids,
                                                             std::span<const Document> documents);

}  // namespace leafcutter::bson
