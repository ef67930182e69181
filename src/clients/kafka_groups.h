#pragma once

#include <span>
#include <string>

#include "clients/kafka.h"
#include "ports/topics.h"

/// Questions about a consumer group, through any client and from any thread.
namespace leafcutter::kafka {

[[nodiscard]] Result<Bookmarks> committed_offsets(const Client& client, const std::string& group,
                                                  std::span<const Part> parts);

[[nodiscard]] Result<bool> has_members(const Client& client, const std::string& group);

}  // namespace leafcutter::kafka
