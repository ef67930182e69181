#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "config/config.h"
#include "state/table.h"

namespace leafcutter {

inline constexpr std::string_view state_collection = "_leafcutter_state";

/// Each entry is a document `{_id: "PIPELINE/KEY", value: binary}`, and a commit is a transaction.
[[nodiscard]] Result<std::unique_ptr<server_state::Table>> open_mongo_table(
    const StateConfig& state, const std::string& pipeline);

}  // namespace leafcutter
