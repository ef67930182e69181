#pragma once

#include <span>
#include <string>

#include "sinks/mongodb/destination.h"

/// Each writer of each holder has a fence document in each database, which every batch moves
/// forward in its own transaction. A batch of an earlier epoch or stamp finds no document to move,
/// and fails whole.
namespace leafcutter::mongo_sink {

/// Ends what this holder has left open in earlier epochs. Fails if it has begun a later one.
[[nodiscard]] Result<> end_earlier_sessions(const Destination& destination,
                                            const std::string& database);

/// Shuts out this holder's earlier epochs, and enters `sessions`, one for each of our writers. Once
/// for each database, since it would bring back fences that another holder has removed.
[[nodiscard]] Result<> raise_fences(const Destination& destination, const std::string& database,
                                    std::span<const bson::OwnedDocument> sessions);

/// Those of `holdings` that still have a fence.
[[nodiscard]] Result<std::vector<Holding>> with_fences(const Destination& destination,
                                                       const std::string& database,
                                                       std::vector<Holding> holdings);

/// Shuts them out. Once it returns, no transaction of theirs can commit.
[[nodiscard]] Result<> remove_fences(const Destination& destination, const std::string& database,
                                     std::span<const Holding> holdings);

/// An `update` that is still open for options. It matches one document unless the fence is shut.
[[nodiscard]] bson::Builder pass_fence(const Destination& destination, std::size_t lane,
                                       Stamp stamp);

/// After pass_fence matched nothing.
[[nodiscard]] Error explain_shut_fence(const Destination& destination, const std::string& database);

}  // namespace leafcutter::mongo_sink
