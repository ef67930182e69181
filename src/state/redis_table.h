#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "state/table.h"

namespace leafcutter {

/// One sorted set, whose members are `KEY\0VALUE`: being one key, the state is never deleted,
/// expired or restored in part. A commit is a MULTI under a WATCH.
[[nodiscard]] Result<std::unique_ptr<server_state::Table>> open_redis_table(
    const StateConfig& state, const std::string& pipeline);

}  // namespace leafcutter
