#pragma once

#include <span>
#include <vector>

#include "worker/wiring.h"

namespace leafcutter::worker {

/// The topics that the file matches, sorted into those that it can work on and those that it
/// cannot.
struct Catalog {
  std::int64_t marks_version = 0;
  std::vector<Topic> listed;
  std::vector<std::vector<Topic>> taken;  ///< For each sink, by name.
  std::vector<Error> refusals;            ///< Each names the setting to change.
  std::vector<Error> absences;            ///< Topics that may be yet to come.
};

/// It blocks. Without an `earlier` one, it also checks the rules against a sample of each topic.
[[nodiscard]] Result<Catalog> read_catalog(const Wiring& wiring, const Catalog* earlier);

/// Refuses what a worker must not start with. With `needs_all`, also a topic that is not there yet.
[[nodiscard]] Result<> check_first_catalog(const Config& config, const Catalog& catalog,
                                           bool needs_all);

}  // namespace leafcutter::worker
