#pragma once

#include <string>
#include <string_view>

#include "config/load.h"

namespace leafcutter::config {

/// Replaces `${NAME}` and `${NAME:-default}`, and turns `$${` into `${`. What a variable holds is
/// taken as it is.
[[nodiscard]] Result<std::string> expand_variables(std::string_view text, const Location& location,
                                                   const Environment& environment);

}  // namespace leafcutter::config
