#pragma once

#include <span>
#include <vector>

#include "dbt/findings.h"
#include "engine/wiring.h"
#include "ports/topics.h"

/// Which collections get models. Those of `earlier` findings keep theirs after a drop, as they keep
/// their tables. These calls block, and open no sink.
namespace leafcutter::dbt {

/// Each with the layout of a sample, after the rules. Refuses the rules that `run` would refuse.
[[nodiscard]] Result<std::vector<Subject>> sample_subjects(const Wiring& wiring,
                                                           const SinkConfig& sink,
                                                           std::span<const Finding> earlier);

/// For a worker's file. They have no layout.
[[nodiscard]] Result<std::vector<Subject>> subjects_of_topics(const Config& config,
                                                              const SinkConfig& sink,
                                                              std::span<const Topic> topics,
                                                              std::span<const Finding> earlier);

}  // namespace leafcutter::dbt
