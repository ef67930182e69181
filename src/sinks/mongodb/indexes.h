#pragma once

#include <optional>
#include <span>

#include "sinks/mongodb/destination.h"

namespace leafcutter::mongo_sink {

/// One of the source's indexes as the target gets it: on the renamed fields, and neither unique nor
/// expiring, since a copy passes through states that the source never had and must delete nothing
/// by itself. Nothing if it names a field that the rules remove, or needs values that they hash.
[[nodiscard]] std::optional<bson::OwnedDocument> translate_index(bson::Document index,
                                                                 const Route& route,
                                                                 bool deletes_softly);

/// An index that the target refuses is reported and left out.
[[nodiscard]] Result<> build_indexes(const Destination& destination, const Route& route,
                                     std::span<const bson::OwnedDocument> indexes);

}  // namespace leafcutter::mongo_sink
