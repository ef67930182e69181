#pragma once

#include <map>
#include <vector>

#include "engine/ledger.h"
#include "engine/targets.h"

namespace leafcutter {

using FormerNames = std::map<Namespace, std::vector<Namespace>>;

/// Learns from the renames that came before a sink's own position, whose restrictions hold for it
/// too. On a cluster it also follows them by name, since a resharding changes the UUID unannounced.
class Recall {
 public:
  /// `former_names` are those of the collection under each name, where the reading begins.
  Recall(const Config& config, Targets& targets, bool source_is_sharded, FormerNames former_names)
      : config_(config),
        targets_(targets),
        source_is_sharded_(source_is_sharded),
        by_name_(std::move(former_names)) {}

  void observe(const Event& event);
  /// The stream has come to the sink's position.
  void conclude();

 private:
  const Config& config_;
  Targets& targets_;
  bool source_is_sharded_;
  FormerNames by_name_;
};

}  // namespace leafcutter
