#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ports/sink.h"

namespace leafcutter {

/// One life of one process's sink.
struct Holding {
  std::string holder;
  std::uint64_t epoch = 0;

  bool operator==(const Holding&) const = default;
};

/// Who writes which parts of one target. It is part of the target's mark, which each mirror changes
/// atomically or by compare-and-set. Its size depends on the number of parts alone.
class Roster {
 public:
  /// An empty one for a missing value.
  [[nodiscard]] static Roster read(bson::Value stored);
  [[nodiscard]] bson::OwnedDocument stored() const;

  /// What Sink::inspect says. `found` is the tenancy of the target as a whole, here and below.
  [[nodiscard]] TargetState state(Tenancy found, const Share& share) const;
  /// Whether some part of the share was last claimed with another `setup`.
  [[nodiscard]] bool has_other_setup(const Share& share, std::string_view setup) const;

  /// Enters the claim, and returns the holdings that must be shut out. Harmless to repeat. `setup`
  /// stands for those settings of the sink whose change each holder must learn of for itself.
  [[nodiscard]] Result<std::vector<Holding>> claim(Tenancy found, const Holding& claimant,
                                                   const Route& route, std::string_view setup = {});

  [[nodiscard]] bool holds(const Holding& holding, const Share& share) const;
  /// Whether another has come since. If neither this nor holds(), the target was made again or
  /// set back.
  [[nodiscard]] bool supersedes(const Holding& holding, const Share& share) const;

  /// Also those that have lost only some of their parts, and are shut out.
  [[nodiscard]] std::vector<Holding> holdings() const;
  [[nodiscard]] bool is_shared() const { return !scheme_.empty(); }

 private:
  struct Entry {
    Holding holding;
    std::string setup;
    std::vector<std::int32_t> parts;  ///< Rising.
  };

  [[nodiscard]] bool overlaps(const Entry& entry, const Share& share) const;
  [[nodiscard]] const Entry* entry_of(const Share& share, std::int32_t part) const;
  [[nodiscard]] std::uint64_t highest_epoch(const Share& share) const;

  std::string scheme_;
  Tenancy first_found_ = Tenancy::ours;  ///< By this scheme. It holds for each part until claimed.
  std::uint64_t floor_ = 0;              ///< The highest epoch of earlier schemes.
  std::vector<Entry> entries_;
};

/// Whether the holder has a checkpoint to itself, which it may write before it claims anything. Its
/// name then lasts through restarts, and its fence is raised by begin_epoch.
[[nodiscard]] inline bool has_own_book(const Owner& owner) { return owner.book == owner.holder; }

[[nodiscard]] Failure superseded(std::string_view place);

/// A compare-and-set of the target's mark was lost.
[[nodiscard]] Failure outrun(std::string_view target);

/// Repeats `step` while it is outrun. Each time another has won, so this is no fault and needs no
/// pause.
template <class Step>
[[nodiscard]] std::invoke_result_t<Step> contend(const Step& step) {
  for (int attempts_left = 100;; --attempts_left) {
    auto outcome = step();
    if (outcome || attempts_left == 0 || outcome.error().remedy != Remedy::retry ||
        outcome.error().cause != Cause::conflict) {
      return outcome;
    }
  }
}

}  // namespace leafcutter
