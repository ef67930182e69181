#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace leafcutter {

[[nodiscard]] std::string ascii_lower(std::string_view text);

/// Whether one looks like a slip for the other: they differ in case, in `_`, `-` and spaces, and by
/// at most one edit, or two if both are long. Swapping neighbours is one edit.
[[nodiscard]] bool is_near_miss(std::string_view left, std::string_view right);

/// The closest of the `candidates` that are near misses of `word`.
[[nodiscard]] std::optional<std::string_view> nearest(std::string_view word,
                                                      std::span<const std::string_view> candidates);

/// A name in quotes for a message, unless it could be a URI or hold a password.
[[nodiscard]] std::string quote_name(std::string_view name);

}  // namespace leafcutter
