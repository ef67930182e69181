#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "change/namespace.h"

/// Sets of collections, as names in which `*` matches any run of characters. Where a set cannot be
/// written that way, a function gives nothing, and never a wider set.
namespace leafcutter::importing {

using Patterns = std::vector<Namespace>;

enum class NamePart : std::uint8_t { database, collection, whole };

[[nodiscard]] bool is_literal(const Namespace& pattern);
[[nodiscard]] bool covers(const Namespace& outer, const Namespace& inner);
[[nodiscard]] bool overlap(const Namespace& left, const Namespace& right);
[[nodiscard]] std::optional<Patterns> intersect(const Patterns& left, const Patterns& right);

[[nodiscard]] std::optional<Patterns> patterns_of_name(std::string_view name, NamePart part);

/// Understands names, `.*`, anchors and alternatives. A lone `.` is taken for a dot.
[[nodiscard]] std::optional<Patterns> patterns_of_regex(std::string_view regex, NamePart part,
                                                        bool is_anchored);

}  // namespace leafcutter::importing
