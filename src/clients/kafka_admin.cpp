#include "clients/kafka_admin.h"

#include <algorithm>
#include <charconv>
#include <thread>

#include "clients/kafka_request.h"

namespace leafcutter::kafka {
namespace {

using namespace std::chrono_literals;

std::int64_t number_in(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

void take_config(const rd_kafka_ConfigResource_t* resource, Description& topic) {
  for (const rd_kafka_ConfigEntry_t* entry : items(rd_kafka_ConfigResource_configs, resource)) {
    const std::string_view name = rd_kafka_ConfigEntry_name(entry);
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value == nullptr) continue;
    if (name == "cleanup.policy") topic.is_compacted = std::string_view(value) == "compact";
    if (name == "delete.retention.ms") topic.tombstone_life = Duration(number_in(value));
    if (name == "max.message.bytes") topic.max_message_bytes = number_in(value);
  }
}

Result<> add_configs(const Client& client, std::vector<Description>& topics) {
  std::vector<Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>> owned;
  std::vector<rd_kafka_ConfigResource_t*> resources;
  for (const Description& topic : topics) {
    owned.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.name.c_str()));
    resources.push_back(owned.back().get());
  }
  const Request request(client, "read the settings of topics");
  rd_kafka_DescribeConfigs(client.get(), resources.data(), resources.size(), request.options(),
                           request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* resource : items(rd_kafka_DescribeConfigs_result_resources, event.get())) {
    const std::string name = rd_kafka_ConfigResource_name(resource);
    if (const auto code = rd_kafka_ConfigResource_error(resource)) {
      return client.fail(code, "read the settings of topic " + name);
    }
    const auto topic = std::ranges::find(topics, name, &Description::name);
    if (topic != topics.end()) take_config(resource, *topic);
  }
  return {};
}

Result<> create_topic(const Client& client, const std::string& name, const NewTopics& settings) {
  constexpr std::int32_t brokers_default = -1;
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), settings.partitions.value_or(brokers_default),
                            settings.replicas.value_or(brokers_default), nullptr, 0));
  const Request request(client, "create topic " + name);
  if (!topic) return request.check(RD_KAFKA_RESP_ERR__INVALID_ARG);
  for (const auto& [key, value] : settings.config) {
    LC_TRY(request.check(rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str())));
  }
  rd_kafka_NewTopic_t* only = topic.get();
  rd_kafka_CreateTopics(client.get(), &only, 1, request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* result : items(rd_kafka_CreateTopics_result_topics, event.get())) {
    const auto code = rd_kafka_topic_result_error(result);
    if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) LC_TRY(request.check(code));
  }
  return {};
}

Result<Description> answering_topic(const Client& client, const std::string& name) {
  LC_ASSIGN(std::optional<Description> topic, describe_topic(client, name));
  if (!topic) return client.fail(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "create topic " + name);
  LC_TRY(list_offsets(client, topic->parts(), Edge::end));
  return *std::move(topic);
}

}  // namespace

std::vector<Part> Description::parts() const {
  std::vector<Part> all;
  all.reserve(partitions);
  for (std::int32_t number = 0; number < partitions; ++number) all.push_back({name, number});
  return all;
}

Result<std::string> cluster_id(const Client& client) {
  const Request request(client, "reach the cluster");
  rd_kafka_DescribeCluster(client.get(), request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  const char* id = rd_kafka_DescribeCluster_result_cluster_id(event.get());
  return id != nullptr ? id : "";
}

Result<std::vector<std::string>> topic_names(const Client& client) {
  // Unlike the call below, this one ends as soon as a login is refused.
  LC_TRY(cluster_id(client));
  const rd_kafka_metadata_t* listing = nullptr;
  const auto code = rd_kafka_metadata(client.get(), 1, nullptr, &listing, milliseconds(patience));
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client.fail(code, "list the topics");
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned(listing);
  std::vector<std::string> names;
  for (const auto& topic : std::span(listing->topics, listing->topic_cnt)) {
    names.emplace_back(topic.topic);
  }
  std::ranges::sort(names);
  return names;
}

Result<std::vector<Description>> describe_topics(const Client& client,
                                                 std::span<const std::string> names,
                                                 Detail detail) {
  std::vector<Description> topics;
  if (names.empty()) return topics;
  std::vector<const char*> texts;
  for (const std::string& name : names) texts.push_back(name.c_str());
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> wanted(
      rd_kafka_TopicCollection_of_topic_names(texts.data(), texts.size()));
  const Request request(client, "describe topics");
  rd_kafka_DescribeTopics(client.get(), wanted.get(), request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* topic : items(rd_kafka_DescribeTopics_result_topics, event.get())) {
    std::string name = rd_kafka_TopicDescription_name(topic);
    const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client.fail(code, "describe topic " + name);
    const auto partitions = items(rd_kafka_TopicDescription_partitions, topic).size();
    topics.push_back({.name = std::move(name),
                      .id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(topic)),
                      .partitions = static_cast<std::int32_t>(partitions)});
  }
  if (detail == Detail::with_settings && !topics.empty()) LC_TRY(add_configs(client, topics));
  return topics;
}

Result<std::optional<Description>> describe_topic(const Client& client, const std::string& name) {
  LC_ASSIGN(std::vector<Description> topics, describe_topics(client, {&name, 1}));
  if (topics.empty()) return std::nullopt;
  return std::move(topics.front());
}

Result<Description> ensure_topic(const Client& client, const std::string& name,
                                 const NewTopics& settings) {
  LC_ASSIGN(std::optional<Description> existing, describe_topic(client, name));
  if (existing) return *std::move(existing);
  LC_TRY(create_topic(client, name, settings));
  // The controller answers before the brokers have heard of it.
  for (const Instant deadline = now() + patience;; std::this_thread::sleep_for(20ms)) {
    Result<Description> topic = answering_topic(client, name);
    if (topic || topic.error().remedy != Remedy::retry || now() > deadline) return topic;
  }
}

Result<Offsets> list_offsets(const Client& client, std::span<const Part> parts, Edge edge) {
  Offsets offsets;
  if (parts.empty()) return offsets;
  const OwnedParts wanted(rd_kafka_topic_partition_list_new(static_cast<int>(parts.size())));
  for (const Part& part : parts) {
    rd_kafka_topic_partition_list_add(wanted.get(), part.topic.c_str(), part.number)->offset =
        edge == Edge::start ? RD_KAFKA_OFFSET_SPEC_EARLIEST : RD_KAFKA_OFFSET_SPEC_LATEST;
  }
  const Request request(client, "find the offsets of topic " + parts.front().topic);
  const OwnedError refused(rd_kafka_AdminOptions_set_isolation_level(
      request.options(), edge == Edge::committed ? RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
                                                 : RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
  LC_TRY(request.check(rd_kafka_error_code(refused.get())));
  rd_kafka_ListOffsets(client.get(), wanted.get(), request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* info : items(rd_kafka_ListOffsets_result_infos, event.get())) {
    const rd_kafka_topic_partition_t& part = *rd_kafka_ListOffsetsResultInfo_topic_partition(info);
    if (part.err != RD_KAFKA_RESP_ERR_NO_ERROR || part.offset < 0) {
      return client.fail(part.err != 0 ? part.err : RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE,
                         std::string("find the offsets of topic ") + part.topic);
    }
    offsets[{part.topic, part.partition}] = part.offset;
  }
  if (offsets.size() < parts.size()) LC_TRY(request.check(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE));
  return offsets;
}

Result<> await_transactions(const Client& client, std::span<const Part> parts) {
  LC_ASSIGN(const Offsets ends, list_offsets(client, parts, Edge::end));
  for (const Instant deadline = now() + patience;; std::this_thread::sleep_for(20ms)) {
    LC_ASSIGN(const Offsets committed, list_offsets(client, parts, Edge::committed));
    const auto open = std::ranges::find_if(
        parts, [&](const Part& part) { return committed.at(part) < ends.at(part); });
    if (open == parts.end()) return {};
    if (now() < deadline) continue;
    return retry("a transaction of another process is still open in the Kafka topic " + open->topic,
                 "the brokers end it after its transaction.timeout.ms");
  }
}

}  // namespace leafcutter::kafka
