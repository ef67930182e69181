#include "sinks/kafka/claims.h"

#include <algorithm>

namespace leafcutter::kafka {

bool overlaps(const StoredClaim& claim, const Share& share) {
  return claim.scheme != share.scheme ||
         std::ranges::find_first_of(claim.parts, share.parts) != claim.parts.end();
}

bool is_outranked(const StoredClaim& own, std::span<const StoredClaim> claims) {
  const Share share{own.scheme, own.parts};
  return std::ranges::any_of(claims, [&](const StoredClaim& other) {
    const bool is_own = other.epoch == own.epoch && other.holder == own.holder;
    return !is_own && other.epoch >= own.epoch && overlaps(other, share);
  });
}

bool is_obsolete(const StoredClaim& claim, std::span<const StoredClaim> claims) {
  return std::ranges::all_of(claim.parts, [&](std::int32_t part) {
    const Share one{claim.scheme, {part}};
    return std::ranges::any_of(claims, [&](const StoredClaim& other) {
      return other.epoch > claim.epoch && overlaps(other, one);
    });
  });
}

std::vector<StoredClaim> standing(std::span<const StoredClaim> claims, const std::string& scheme,
                                  const std::string& topic_id) {
  std::uint64_t interrupted = 0;
  for (const StoredClaim& claim : claims) {
    if (claim.scheme != scheme) interrupted = std::max(interrupted, claim.epoch);
  }
  std::vector<StoredClaim> kept;
  for (const StoredClaim& claim : claims) {
    if (claim.topic_id == topic_id && claim.epoch > interrupted) kept.push_back(claim);
  }
  return kept;
}

Tenancy beginning_of(std::span<const StoredClaim> claims) {
  const auto agrees = [&](const StoredClaim& claim) { return claim.began == claims.front().began; };
  return !claims.empty() && std::ranges::all_of(claims, agrees) ? claims.front().began
                                                                : Tenancy::ours;
}

TargetState state_of(Tenancy tenancy, std::span<const StoredClaim> claims, const Share& share,
                     const std::string& topic_id) {
  TargetState state{.tenancy = tenancy};
  for (const StoredClaim& claim : claims) {
    if (overlaps(claim, share)) state.highest_epoch = std::max(state.highest_epoch, claim.epoch);
  }
  if (tenancy != Tenancy::ours) return state;
  const std::vector<StoredClaim> current = standing(claims, share.scheme, topic_id);
  for (const std::int32_t part : share.parts) {
    std::uint64_t& epoch = state.part_epochs.emplace_back();
    for (const StoredClaim& claim : current) {
      if (std::ranges::contains(claim.parts, part)) epoch = std::max(epoch, claim.epoch);
    }
  }
  state.epoch = std::ranges::min(state.part_epochs);
  if (std::ranges::max(state.part_epochs) == 0) state.tenancy = beginning_of(current);
  return state;
}

}  // namespace leafcutter::kafka
