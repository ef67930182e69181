#pragma once

#include <memory>

#include "clients/kafka.h"
#include "ports/topics.h"

namespace leafcutter {

/// `admin` serves for questions to the cluster. The topic must have a mark.
[[nodiscard]] std::unique_ptr<TopicIndex> make_topic_index(
    const KafkaAccess& access, std::shared_ptr<const kafka::Client> admin, const Topic& topic);

}  // namespace leafcutter
