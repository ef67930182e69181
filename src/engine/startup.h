#pragma once

#include <memory>
#include <set>
#include <string>

#include "engine/retrier.h"
#include "engine/survey.h"
#include "engine/wiring.h"

namespace leafcutter {

struct Start {
  std::shared_ptr<const Survey> found;
  std::set<std::string> paused;
};

/// The part of start-up that needs no sink: checks the file against the source, and fixes where a
/// first run begins. It blocks. The caller holds the store's lock.
[[nodiscard]] Result<Start> start_up(const Wiring& wiring, const Persistence& persist);

}  // namespace leafcutter
