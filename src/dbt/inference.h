#pragma once

#include <span>

#include "bson/view.h"
#include "dbt/layout.h"

namespace leafcutter::dbt {

/// The layout of distinct documents, as they are after the rules. It holds names and types only,
/// and leaves out the names that seem to be data, such as the keys of a map.
[[nodiscard]] Layout infer_layout(std::span<const bson::OwnedDocument> sample);

}  // namespace leafcutter::dbt
