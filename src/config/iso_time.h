#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace leafcutter::config {

/// A date, which is midnight UTC, or a date and time with `Z` or an offset. A time without a zone
/// could be anyone's, so it gives nothing.
[[nodiscard]] std::optional<WallTime> parse_iso_time(std::string text);

}  // namespace leafcutter::config
