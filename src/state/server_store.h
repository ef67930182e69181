#pragma once

#include <memory>

#include "ports/store.h"
#include "state/table.h"

namespace leafcutter::server_state {

/// How long a successor waits after `kill -9`, and how long a holder may be silent.
inline constexpr Duration lease_term = std::chrono::seconds(6);

/// Reaches no server yet. Parked keys are changed a thousand to a commit.
[[nodiscard]] std::unique_ptr<Store> make_store(std::unique_ptr<Table> table,
                                                Duration term = lease_term);

}  // namespace leafcutter::server_state
