#pragma once

#include <unordered_map>
#include <unordered_set>

#include "sinks/elasticsearch/claims.h"

namespace leafcutter::search {

/// Counts the documents that an index refuses while a resync builds it. The count is kept in its
/// mark, so that it outlives the process. Each writer has one.
class RefusalTally {
 public:
  /// Both outlive it.
  RefusalTally(Claims& claims, const Keeper& keeper) : claims_(claims), keeper_(keeper) {}

  /// Before the writer reports them, and without a hold. A repeat counts once.
  [[nodiscard]] Result<> add(std::span<const Write> writes, std::span<const Reject> rejects);

 private:
  struct Count {
    std::string index;
    std::unordered_set<std::uint64_t> ids;  ///< Hashes, of the first so many.
    std::uint64_t refused = 0;
    std::uint64_t saved = 0;  ///< Runs ahead, since each save holds up every writer.
  };

  Claims& claims_;
  const Keeper& keeper_;
  std::unordered_map<std::string, Count> counts_;  ///< By target.
};

}  // namespace leafcutter::search
