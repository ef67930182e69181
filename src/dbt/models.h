#pragma once

#include <span>

#include "dbt/files.h"
#include "dbt/findings.h"

namespace leafcutter::dbt {

/// A folder below `models` for each subject, with its source, its models and their tests.
[[nodiscard]] Files model_files(const SinkConfig& sink, std::span<const Subject> subjects);

}  // namespace leafcutter::dbt
