#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "ports/store.h"

namespace leafcutter {

[[nodiscard]] Result<std::unique_ptr<Store>> open_state(const StateConfig& state,
                                                        const std::string& pipeline);

}  // namespace leafcutter
