#pragma once

#include <span>
#include <string>

#include "clients/kafka.h"
#include "ports/topics.h"

/// Questions about a consumer group, from any thread.
namespace leafcutter::kafka {

/// The client for these questions. It never joins.
[[nodiscard]] Result<std::unique_ptr<Client>> open_onlooker(KafkaAccess access,
                                                            const std::string& group);

[[nodiscard]] Result<Bookmarks> committed_offsets(const Client& client, const std::string& group,
                                                  std::span<const Part> parts);

[[nodiscard]] Result<bool> has_members(const Client& client, const std::string& group);

}  // namespace leafcutter::kafka
