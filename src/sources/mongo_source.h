#pragma once

#include <memory>

#include "base/error.h"
#include "config/config.h"
#include "ports/source.h"

namespace leafcutter {

/// Reaches no server yet. `config` outlives the result, and that outlives its streams.
[[nodiscard]] Result<std::unique_ptr<Source>> make_mongo_source(const Config& config);

}  // namespace leafcutter
