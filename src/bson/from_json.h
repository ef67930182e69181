#pragma once

#include <optional>
#include <string_view>

#include "bson/view.h"

namespace leafcutter::bson {

/// A document whose plain JSON is `json` again, though the types that it came from are lost.
/// Nothing if the text is no JSON object, or is deeper than a server allows.
[[nodiscard]] std::optional<OwnedDocument> from_plain_json(std::string_view json);

}  // namespace leafcutter::bson
