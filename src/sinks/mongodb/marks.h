#pragma once

#include <optional>
#include <vector>

#include "sinks/mongodb/destination.h"

/// A target's mark is a document in the marks collection of its database. It holds the target's
/// UUID, so it does not pass to another collection that is made under the same name.
namespace leafcutter::mongo_sink {

inline constexpr std::int32_t format_version = 1;

[[nodiscard]] Result<TargetState> inspect_target(const Destination& destination,
                                                 const Route& route);

/// Enters this holder in the mark by compare-and-set, or fails with outrun(). Then shuts out those
/// that it displaces.
[[nodiscard]] Result<Claimed> claim_target(const Destination& destination, const Route& route,
                                           std::optional<bson::Document> collation);

/// Fails if another holder has taken over some of our share since.
[[nodiscard]] Result<> check_roster(const Destination& destination, const Claimed& target);

[[nodiscard]] Result<std::vector<MarkedSource>> marked_sources(const Destination& destination);

}  // namespace leafcutter::mongo_sink
