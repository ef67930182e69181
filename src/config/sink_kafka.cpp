#include <algorithm>
#include <cctype>

#include "config/kafka_access.h"
#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

// Larger than elsewhere, since each batch costs a transaction.
constexpr BatchLimits default_batch{.documents = 10'000, .bytes = 4 * mebibyte};

bool is_legal_in_topic(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
}

Result<std::map<std::string, std::string>> read_topic_config(const Node& node) {
  constexpr const char* example = "write it like {max.message.bytes: 8000000}";
  if (!node.is_map()) return node.location.refuse("\"config\" must be a map", example);
  std::map<std::string, std::string> config;
  for (const Node& child : node.children) {
    if (!child.is_scalar() || !std::ranges::all_of(child.key, is_legal_in_topic)) {
      return child.location.refuse("a topic's setting needs a plain name and one value", example);
    }
    config[child.key] = child.text;
  }
  return config;
}

Result<NewTopics> read_new_topics(const Node& node) {
  LC_TRY(check_keys(node, "new_topics", {"partitions", "replicas", "config"}));
  const auto read_number = [](const Node& number, std::size_t most) {
    return read_count(number, most).transform([](auto n) { return static_cast<std::int32_t>(n); });
  };
  NewTopics topics;
  LC_TRY(read_optional(node, "partitions", topics.partitions, read_number, 100'000));
  LC_TRY(read_optional(node, "replicas", topics.replicas, read_number, 1'000));
  LC_TRY(read_optional(node, "config", topics.config, read_topic_config));
  return topics;
}

/// Debezium's topic.prefix, if the target has that shape.
std::string server_name_in(const Node* target, const std::string& otherwise) {
  const std::size_t end = target != nullptr ? target->text.find(".{db}") : 0;
  if (end == 0 || end == std::string::npos || target->text.find('{') < end) return otherwise;
  return target->text.substr(0, end);
}

Result<> check_target(const Node& target) {
  const auto is_allowed = [](char c) { return is_legal_in_topic(c) || c == '{' || c == '}'; };
  if (std::ranges::all_of(target.text, is_allowed)) return {};
  return target.location.refuse("\"target\" holds a character that a topic's name cannot",
                                "use ASCII letters, digits and the signs . _ -");
}

Result<> read_keys(const Node& node, LogConfig& log) {
  log.is_keyed = true;
  log.tombstones = log.format != LogFormat::event;
  if (node.find("json") == nullptr) log.json = bson::JsonForm::legacy;
  LC_TRY(read_optional(node, "key", log.key, read_choice, Words{"document_key", "id"}));
  LC_TRY(read_optional(node, "tombstones", log.tombstones, read_boolean));
  if (const Node* key = node.find("key"); key != nullptr && log.format == LogFormat::debezium) {
    return key->location.refuse("the format debezium has a key of its own", "remove \"key\"");
  }
  return {};
}

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  KafkaSinkConfig own;
  LC_ASSIGN(own.access, read_kafka_access(node, place));
  LC_TRY(read_optional(node, "new_topics", own.new_topics, read_new_topics));
  LC_TRY(read_keys(node, sink.log));
  const Node* target = node.find("target");
  if (target != nullptr) LC_TRY(check_target(*target));
  sink.log.server_name = server_name_in(target, sink.name);
  sink.type = std::move(own);
  sink.batch = default_batch;
  return {};
}

/// Each character of a collection's name that a topic's cannot hold becomes `_`, as in Debezium.
std::string_view settle_target(const SinkConfig& /*sink*/, std::string& target) {
  constexpr std::size_t longest_name = 249;
  std::erase_if(target, [](unsigned char c) { return (c & 0xc0) == 0x80; });
  std::ranges::replace_if(target, [](char c) { return !is_legal_in_topic(c); }, '_');
  if (target.size() > longest_name) return "a topic's name has at most 249 characters";
  const Words reserved{".", "..", "__consumer_offsets", "__transaction_state",
                       "__cluster_metadata"};
  if (std::ranges::contains(reserved, target) || target.starts_with("_leafcutter-")) {
    return "that name is reserved; give the target a prefix";
  }
  return "";
}

/// Without a target, it stands for the sink, which may share its brokers with others.
std::string place_of(const SinkConfig& sink, const std::string& target) {
  if (target.empty()) return sink.name;
  std::string topic = target;
  std::ranges::replace(topic, '.', '_');
  return std::get<KafkaSinkConfig>(sink.type).access.brokers + '/' + topic;
}

}  // namespace

SinkType kafka_type() {
  return {"kafka",
          {"brokers", "properties", "target", "key", "tombstones", "new_topics", "format", "json"},
          true,
          read,
          settle_target,
          place_of};
}

}  // namespace leafcutter::config
