#pragma once

#include <span>
#include <string>

#include "sinks/mongodb/destination.h"

/// Each writer has a fence document in each database, which every batch moves forward in its own
/// transaction. A batch of an earlier epoch or stamp finds no document to move, and fails whole.
namespace leafcutter::mongo_sink {

/// Shuts out the writers of earlier epochs, and enters `sessions`, one for each of ours.
[[nodiscard]] Result<> raise_fences(const Destination& destination, const std::string& database,
                                    std::span<const bson::OwnedDocument> sessions);

/// An `update` that is still open for options. It matches one document unless the fence is shut.
[[nodiscard]] bson::Builder pass_fence(const Destination& destination, std::size_t lane,
                                       Stamp stamp);

/// After pass_fence matched nothing.
[[nodiscard]] Error explain_shut_fence(const Destination& destination, const std::string& database);

}  // namespace leafcutter::mongo_sink
