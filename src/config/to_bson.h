#pragma once

#include "bson/view.h"
#include "config/node.h"

namespace leafcutter::config {

/// A map as a BSON document, in the order written. Unquoted scalars take their YAML 1.2 types, and
/// Extended JSON gives the others. What could be read in two ways is refused.
[[nodiscard]] Result<bson::OwnedDocument> to_bson(const Node& map);

}  // namespace leafcutter::config
