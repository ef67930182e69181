#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/change.h"
#include "engine/lookup.h"

namespace leafcutter {

/// The lookups for a run of changes: each key once, in one query for each collection and set of
/// stages, whichever sinks want it.
class LookupPlan {
 public:
  struct Outcome {
    Buffers buffers;
    std::size_t found = 0;
    ClusterTime reached;
    bool complete = true;
    /// For each query; nothing where the collection has been replaced.
    std::vector<std::optional<std::vector<Answer>>> answers;
  };

  /// Covers the first of `changes`, as far as `most_keys` reach.
  LookupPlan(std::span<const Change> changes, std::size_t most_keys);

  [[nodiscard]] std::size_t covered() const { return covered_; }
  [[nodiscard]] std::size_t keys() const { return keys_; }

  /// Blocks. Gives up, as not complete, rather than go on beyond `most_bytes`.
  [[nodiscard]] Result<Outcome> run(Source& source, ClusterTime not_before,
                                    std::size_t most_bytes) const;

  /// Settles the action of each covered change. Gives the bindings whose collection was replaced.
  std::vector<BindingRef> apply(const Outcome& outcome, std::span<Change> changes) const;

 private:
  struct Query {
    BindingRef binding;
    std::vector<bson::Value> ids;
    std::vector<bson::Document> given;  ///< To be judged, if that is what it asks.
  };
  struct Place {
    std::uint32_t query;
    std::uint32_t id;
  };

  std::vector<Query> queries_;
  std::vector<Place> places_;  ///< For each covered change that needs a lookup.
  std::size_t covered_ = 0;
  std::size_t keys_ = 0;
};

}  // namespace leafcutter
