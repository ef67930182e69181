#pragma once

#include <span>

#include "base/error.h"
#include "bson/view.h"
#include "config/config.h"

/// The checks that make rules fail closed, once the source is known. `optional: true` waives them.
/// Their errors have Cause::bad_input, start with file and line, and quote names but no values.
namespace leafcutter {

/// Refuses a restricting pattern that matches none of `existing`.
[[nodiscard]] Result<> check_patterns(const Config& config, std::span<const Namespace> existing);

/// Whether check_paths has anything to look for in this collection.
[[nodiscard]] bool needs_sample(const Config& config, const Namespace& name);

/// Refuses an excluded or hashed path that no sampled document has while one has its near miss.
[[nodiscard]] Result<> check_paths(const Config& config, const Namespace& name,
                                   std::span<const bson::Document> sample);

}  // namespace leafcutter
