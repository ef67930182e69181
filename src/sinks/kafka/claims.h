#pragma once

#include <span>
#include <string>
#include <vector>

#include "clients/kafka_marks.h"
#include "ports/sink.h"

/// What the claims on one collection's topic mean for one share of it. No I/O.
namespace leafcutter::kafka {

[[nodiscard]] bool overlaps(const StoredClaim& claim, const Share& share);

/// Whether another claim has a key in common with `own`, and its epoch or a later one.
[[nodiscard]] bool is_outranked(const StoredClaim& own, std::span<const StoredClaim> claims);

/// Whether later claims have taken over all that it stood for.
[[nodiscard]] bool is_obsolete(const StoredClaim& claim, std::span<const StoredClaim> claims);

/// The claims of that scheme on this very topic, since another scheme last had it.
[[nodiscard]] std::vector<StoredClaim> standing(std::span<const StoredClaim> claims,
                                                const std::string& scheme,
                                                const std::string& topic_id);

/// What the topic was when the scheme of these standing claims began.
[[nodiscard]] Tenancy beginning_of(std::span<const StoredClaim> claims);

/// Completes the state of a topic whose tenancy is known from its marks and its contents.
[[nodiscard]] TargetState state_of(Tenancy tenancy, std::span<const StoredClaim> claims,
                                   const Share& share, const std::string& topic_id);

}  // namespace leafcutter::kafka
