#include "sinks/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "bson/builder.h"

namespace leafcutter {
namespace {

/// In the order of Tenancy.
constexpr std::array<std::string_view, 3> tenancy_names{"vacant", "ours", "adopted"};

Tenancy tenancy_named(std::string_view name) {
  if (name == "vacant") return Tenancy::vacant;
  return name == "adopted" ? Tenancy::adopted : Tenancy::ours;
}

}  // namespace

Roster Roster::read(bson::Value stored) {
  Roster roster;
  roster.scheme_ = stored["scheme"].as_string();
  roster.first_found_ = tenancy_named(stored["first_found"].as_string());
  roster.floor_ = static_cast<std::uint64_t>(stored["floor"].as_integer());
  for (const auto& [place, each, bytes] : stored["holders"].as_document()) {
    Entry entry{.holding = {std::string(each["holder"].as_string()),
                            static_cast<std::uint64_t>(each["epoch"].as_integer())},
                .setup = std::string(each["setup"].as_string())};
    for (const bson::Element& part : each["parts"].as_document()) {
      entry.parts.push_back(static_cast<std::int32_t>(part.value.as_integer()));
    }
    roster.entries_.push_back(std::move(entry));
  }
  return roster;
}

bson::OwnedDocument Roster::stored() const {
  bson::Builder out;
  out.text("scheme", scheme_)
      .text("first_found", tenancy_names.at(std::to_underlying(first_found_)));
  out.int64("floor", static_cast<std::int64_t>(floor_)).open_array("holders");
  for (const auto& [holding, setup, parts] : entries_) {
    out.open("").text("holder", holding.holder);
    out.int64("epoch", static_cast<std::int64_t>(holding.epoch));
    if (!setup.empty()) out.text("setup", setup);
    out.open_array("parts");
    for (const std::int32_t part : parts) out.int32("", part);
    out.close().close();
  }
  return out.finish();
}

bool Roster::overlaps(const Entry& entry, const Share& share) const {
  return share.scheme != scheme_ || std::ranges::any_of(entry.parts, [&](std::int32_t part) {
           return std::ranges::binary_search(share.parts, part);
         });
}

const Roster::Entry* Roster::entry_of(const Share& share, std::int32_t part) const {
  if (share.scheme != scheme_) return nullptr;
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return std::ranges::binary_search(entry.parts, part); });
  return found == entries_.end() ? nullptr : &*found;
}

std::uint64_t Roster::highest_epoch(const Share& share) const {
  std::uint64_t highest = floor_;
  for (const Entry& entry : entries_) {
    if (overlaps(entry, share)) highest = std::max(highest, entry.holding.epoch);
  }
  return highest;
}

TargetState Roster::state(Tenancy found, const Share& share) const {
  TargetState state{.tenancy = found, .highest_epoch = highest_epoch(share)};
  for (const std::int32_t part : share.parts) {
    const Entry* entry = found == Tenancy::ours ? entry_of(share, part) : nullptr;
    state.part_epochs.push_back(entry == nullptr ? 0 : entry->holding.epoch);
  }
  const auto [lowest, highest] = std::ranges::minmax(state.part_epochs);
  state.epoch = lowest;
  if (found == Tenancy::ours && share.scheme == scheme_ && highest == 0) {
    state.tenancy = first_found_;
  }
  return state;
}

bool Roster::has_other_setup(const Share& share, std::string_view setup) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return overlaps(entry, share) && entry.setup != setup; });
}

Result<std::vector<Holding>> Roster::claim(Tenancy found, const Holding& claimant,
                                           const Route& route, std::string_view setup) {
  const Share& share = route.share;
  if (found == Tenancy::ours && supersedes(claimant, share)) return superseded(route.target);
  std::vector<Holding> displaced;
  for (Entry& entry : entries_) {
    if (found == Tenancy::ours && !overlaps(entry, share)) continue;
    if (found != Tenancy::ours || entry.holding != claimant) displaced.push_back(entry.holding);
    std::erase_if(entry.parts,
                  [&](std::int32_t part) { return std::ranges::binary_search(share.parts, part); });
  }
  if (found != Tenancy::ours || share.scheme != scheme_) {
    floor_ = found == Tenancy::ours ? highest_epoch(share) : 0;
    first_found_ = found;
    scheme_ = share.scheme;
    entries_.clear();
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.parts.empty(); });
  entries_.push_back({claimant, std::string(setup), share.parts});
  return displaced;
}

bool Roster::holds(const Holding& holding, const Share& share) const {
  return std::ranges::all_of(share.parts, [&](std::int32_t part) {
    const Entry* entry = entry_of(share, part);
    return entry != nullptr && entry->holding == holding;
  });
}

bool Roster::supersedes(const Holding& holding, const Share& share) const {
  return floor_ >= holding.epoch || std::ranges::any_of(entries_, [&](const Entry& entry) {
           return entry.holding.epoch >= holding.epoch && entry.holding != holding &&
                  overlaps(entry, share);
         });
}

std::vector<Holding> Roster::holdings() const {
  std::vector<Holding> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.holding);
  return all;
}

Failure superseded(std::string_view place) {
  return halt(fmt::format("this run is superseded: a later one has taken over {}", place),
              "run one process for each pipeline name, or one for each of the same N partitions",
              Cause::superseded);
}

Failure outrun(std::string_view target) {
  return Failure({.remedy = Remedy::retry,
                  .message = fmt::format("other processes keep changing the mark of {}", target),
                  .cause = Cause::conflict});
}

}  // namespace leafcutter
