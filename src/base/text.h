#pragma once

#include <string>
#include <string_view>

namespace leafcutter {

/// `text` with its control characters as \xNN, so that it stays one line and moves no cursor.
[[nodiscard]] std::string printable(std::string_view text);

[[nodiscard]] std::string hex(std::string_view bytes);

}  // namespace leafcutter
