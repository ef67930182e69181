#include "worker/channel.h"

#include <algorithm>

#include "base/text.h"
#include "bson/key.h"
#include "engine/resync.h"

namespace leafcutter::worker {

std::vector<Part> Channel::parts() const {
  std::vector<Part> parts;
  for (const std::int32_t number : binding->route.share.parts)
    parts.push_back({topic.name, number});
  return parts;
}

bool Channel::owns(bson::Value id, const std::optional<Place>& place) const {
  const auto partition = [&] {
    if (place) return place->partition;
    // No record can be about such a key, so any one worker will do.
    if (bson::foreign_key_of(id)) return 0;
    // Where it would come, so that no other worker writes it while this one removes it.
    return formats::partition_of_key(formats::record_key(id, form(), topic.mark->habit),
                                     topic.spread);
  };
  return std::ranges::binary_search(binding->route.share.parts, partition());
}

Result<Channel> make_channel(const Config& config, std::size_t sink, Topic topic, Share share) {
  const std::string id = hex(topic.id);
  LC_ASSIGN(const BindingRef whole, make_binding(config, sink, topic.mark->collection, id, {},
                                                 {{id, topic.mark->former_names}}));
  const auto binding = std::make_shared<Binding>(*whole);
  binding->route.share = std::move(share);
  return Channel{std::move(topic), binding};
}

Owner owner_of(const Config& config, std::span<const Topic> topics) {
  Owner owner{config.name, topics.front().mark->deployment};
  for (const Topic& topic : topics) owner.watched.push_back({topic.mark->collection});
  return owner;
}

}  // namespace leafcutter::worker
