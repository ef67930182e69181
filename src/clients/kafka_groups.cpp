#include "clients/kafka_groups.h"

#include "clients/kafka_request.h"

namespace leafcutter::kafka {

Result<std::unique_ptr<Client>> open_onlooker(KafkaAccess access, const std::string& group) {
  // Without a group, librdkafka 2.14 crashes if it asks for offsets while the coordinator moves.
  access.properties["group.id"] = group;
  return Client::open(RD_KAFKA_CONSUMER, access, {.overrides = {{"enable.auto.commit", "false"}}});
}

Result<Bookmarks> committed_offsets(const Client& client, const std::string& group,
                                    std::span<const Part> parts) {
  Bookmarks bookmarks;
  if (parts.empty()) return bookmarks;
  const OwnedParts list(rd_kafka_topic_partition_list_new(static_cast<int>(parts.size())));
  for (const Part& part : parts) {
    rd_kafka_topic_partition_list_add(list.get(), part.topic.c_str(), part.number);
  }
  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
      wanted(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), list.get()));
  const Request request(client, "read the offsets of group " + group);
  rd_kafka_ListConsumerGroupOffsets_t* only = wanted.get();
  rd_kafka_ListConsumerGroupOffsets(client.get(), &only, 1, request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* result : items(rd_kafka_ListConsumerGroupOffsets_result_groups, event.get())) {
    LC_TRY(request.check(rd_kafka_error_code(rd_kafka_group_result_error(result))));
    const rd_kafka_topic_partition_list_t* found = rd_kafka_group_result_partitions(result);
    for (const rd_kafka_topic_partition_t& part : std::span(found->elems, found->cnt)) {
      LC_TRY(request.check(part.err));
      if (part.offset < 0) continue;
      bookmarks[{part.topic, part.partition}] = {
          part.offset, std::string(std::string_view(static_cast<const char*>(part.metadata),
                                                    part.metadata_size))};
    }
  }
  return bookmarks;
}

Result<bool> has_members(const Client& client, const std::string& group) {
  const Request request(client, "describe group " + group);
  const char* only = group.c_str();
  rd_kafka_DescribeConsumerGroups(client.get(), &only, 1, request.options(), request.queue());
  LC_ASSIGN(const OwnedEvent event, request.answer());
  for (const auto* found : items(rd_kafka_DescribeConsumerGroups_result_groups, event.get())) {
    const auto code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(found));
    if (code != RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) LC_TRY(request.check(code));
    if (rd_kafka_ConsumerGroupDescription_member_count(found) > 0) return true;
  }
  return false;
}

}  // namespace leafcutter::kafka
