#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/retrier.h"
#include "engine/wiring.h"

namespace leafcutter {

/// What the source, the store and one sink hold, before anything is changed.
struct SinkSurvey {
  SinkFacts facts;
  std::optional<Checkpoint> checkpoint;  ///< The sink's own, if it has one, or else the store's.
  bool is_in_store = false;
  std::vector<MarkedSource> marked;  ///< Those that the checkpoint lacks.
};

struct Survey {
  Deployment deployment;
  ClusterTime time;                             ///< Taken before the collections were listed.
  std::map<Namespace, Collection> collections;  ///< Those that can be watched.
  std::vector<SinkSurvey> sinks;
  Lineage lineage;

  /// Empty if there is no such collection.
  [[nodiscard]] std::string uuid_of(const Namespace& name) const {
    const auto found = collections.find(name);
    return found == collections.end() ? std::string() : found->second.uuid;
  }
};

/// Connects to everything. Refuses state that came from another deployment, a view or a time series
/// that the file names, and rules that would not fail closed.
[[nodiscard]] Result<Survey> survey(const Wiring& wiring, const Persistence& persist);

/// See Checkpoint::scope.
[[nodiscard]] std::string scope_of(const Config& config, const SinkConfig& sink);

[[nodiscard]] Result<std::optional<Checkpoint>> load_checkpoint(Store& store,
                                                                const SinkConfig& sink);

}  // namespace leafcutter
