#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/change.h"
#include "ports/topics.h"

namespace leafcutter::worker {

/// One topic on its way to one sink.
struct Channel {
  Topic topic;  ///< It has a mark.
  BindingRef binding;

  [[nodiscard]] const LogConfig& form() const { return topic.mark->log; }
  [[nodiscard]] const Namespace& collection() const { return binding->route.source; }
  [[nodiscard]] std::vector<Part> parts() const;
  /// Whether the key is in this worker's share. `place` is what the topic's index says of it.
  [[nodiscard]] bool owns(bson::Value id, const std::optional<Place>& place) const;
};

using Channels = std::map<std::string, Channel>;  ///< By topic.

[[nodiscard]] Result<Channel> make_channel(const Config& config, std::size_t sink, Topic topic,
                                           Share share);

/// For some topics of one deployment, and at least one.
[[nodiscard]] Owner owner_of(const Config& config, std::span<const Topic> topics);

}  // namespace leafcutter::worker
