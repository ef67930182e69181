#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/retrier.h"
#include "engine/wiring.h"

namespace leafcutter {

/// What the source and the store hold, before anything is changed.
struct Survey {
  Deployment deployment;
  ClusterTime time;                             ///< Taken before the collections were listed.
  std::map<Namespace, Collection> collections;  ///< Those that can be watched.
  std::vector<Namespace> views;
  std::vector<std::optional<Checkpoint>> stored;  ///< For each sink.
  /// All that any of those knows of renames, and those that the stream has not shown yet.
  Lineage lineage;

  /// Empty if there is no such collection.
  [[nodiscard]] std::string uuid_of(const Namespace& name) const {
    const auto found = collections.find(name);
    return found == collections.end() ? std::string() : found->second.uuid;
  }
};

/// What one sink adds to that.
struct SinkSurvey {
  SinkFacts facts;
  /// The sink's own, if it has one, or else the store's. Never a provisional one.
  std::optional<Checkpoint> checkpoint;
  bool is_in_store = false;
  std::vector<MarkedSource> marked;  ///< Those that the checkpoint lacks.
  Lineage lineage;                   ///< With the survey's.
};

/// Refuses state that came from another deployment.
[[nodiscard]] Result<Survey> survey(const Wiring& wiring, const Persistence& persist);

[[nodiscard]] Owner owner_of(const Config& config, const Deployment& deployment);

/// One attempt, at a sink whose connect() has given `facts`.
[[nodiscard]] Result<SinkSurvey> survey_sink(const Config& config, const Survey& found,
                                             std::size_t index, Sink& sink, SinkFacts facts);

/// The same for a sink that is not connected yet.
[[nodiscard]] Result<SinkSurvey> survey_sink(const Config& config, const Survey& found,
                                             std::size_t index, Sink& sink);

/// Refuses a view or a time series that the file names, and rules that would not fail closed.
[[nodiscard]] Result<> check_file(const Wiring& wiring, const Persistence& persist,
                                  const Survey& found);

/// See Checkpoint::scope.
[[nodiscard]] std::string scope_of(const Config& config, const SinkConfig& sink);

[[nodiscard]] Result<std::optional<Checkpoint>> load_checkpoint(Store& store,
                                                                const SinkConfig& sink);

}  // namespace leafcutter
