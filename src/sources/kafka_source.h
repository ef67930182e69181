#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/destinations.h"
#include "ports/topics.h"

namespace leafcutter {

// Neither connects before it is used.

/// In `patterns`, `*` matches any run of characters, but none of Leafcutter's own topics.
[[nodiscard]] Result<std::unique_ptr<Topics>> open_topics(const KafkaAccess& access,
                                                          std::vector<std::string> patterns);

/// It leaves the group when it is destroyed.
[[nodiscard]] Result<std::unique_ptr<Group>> open_group(const KafkaAccess& access,
                                                        const std::string& name);

}  // namespace leafcutter
