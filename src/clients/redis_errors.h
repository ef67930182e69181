#pragma once

#include <string_view>

#include "base/error.h"

namespace leafcutter::redis {

/// What to do about an error reply of the server at `place`. The reply may quote keys, values and
/// passwords, so only its code is passed on, and the name of a forbidden or unknown command.
[[nodiscard]] Error classify(std::string_view reply, std::string_view place);

[[nodiscard]] Error cluster_refusal(std::string_view place);

}  // namespace leafcutter::redis
