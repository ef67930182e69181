#include <fmt/format.h>

#include <algorithm>

#include "config/kafka_access.h"
#include "config/sections.h"
#include "config/spelling.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

Result<std::vector<std::string>> read_topics(const Node& node) {
  constexpr std::string_view example = R"([shop.orders, "shop.events_*"])";
  std::vector<Node> items{node};
  if (node.is_list() || node.is_map()) {
    LC_ASSIGN(items, read_list(node, example));
  }
  if (items.empty()) {
    return node.location.refuse("\"topics\" is empty", fmt::format("write it like {}", example));
  }
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-*").contains(static_cast<char>(c));
  };
  std::vector<std::string> topics;
  for (const Node& item : items) {
    LC_ASSIGN(std::string topic, read_text(item));
    if (!std::ranges::all_of(topic, is_allowed)) {
      return item.location.refuse(
          "a topic's name has only letters, digits, dots, underscores and hyphens",
          fmt::format("* matches any run of them; write it like {}", example));
    }
    topics.push_back(std::move(topic));
  }
  return topics;
}

Result<> check_no_stages(std::span<const CollectionRules> entries) {
  for (const CollectionRules& entry : entries) {
    if (entry.where.empty() && entry.pipeline.empty()) continue;
    return entry.location.refuse(
        fmt::format("a worker cannot apply {}, which MongoDB runs",
                    quote_name(entry.where.empty() ? "pipeline" : "where")),
        "move it to the file of the pipeline that writes the topic");
  }
  return {};
}

}  // namespace

Result<KafkaSourceConfig> read_kafka_source(const Node& node) {
  constexpr std::string_view place = "a kafka source";
  LC_TRY(check_keys(node, place, {"type", "brokers", "topics", "group", "properties"}));
  KafkaSourceConfig source;
  LC_ASSIGN(source.access, read_kafka_access(node, std::string(place)));
  LC_ASSIGN(const Node* topics, require(node, "topics", place, R"(["shop.*"])"));
  LC_ASSIGN(source.topics, read_topics(*topics));
  source.topics_location = topics->location;
  LC_TRY(read_optional(node, "group", source.group, read_text));
  return source;
}

Result<> check_worker(const Config& config) {
  LC_TRY(check_no_stages(config.collections));
  for (const SinkConfig& sink : config.sinks) {
    LC_TRY(check_no_stages(sink.collections));
    if (sink.on_drop == OnDrop::mirror) continue;
    return sink.location.refuse(
        "a worker cannot tell a drop from deletes, so it cannot do on_drop: keep",
        "set that in the sink that writes the topic");
  }
  return {};
}

}  // namespace leafcutter::config
