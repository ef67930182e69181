#include "sinks/kafka/context.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cctype>

#include "clients/kafka_table.h"

namespace leafcutter::kafka {
namespace {

std::string legible(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return name;
}

std::string pipeline_and_sink(const Context& context) {
  return legible(context.owner.pipeline) + '.' + legible(context.sink.name);
}

/// The hash tells apart what the names do not, such as two deployments with files of one name.
std::string identity(const Context& context) {
  const std::string exact =
      fmt::format("{}/{}/{}", context.owner.pipeline, context.sink.name, context.owner.deployment);
  return fmt::format("{}.{:08x}", pipeline_and_sink(context), XXH32(exact.data(), exact.size(), 0));
}

}  // namespace

std::string Context::checkpoint_topic() const {
  return fmt::format("{}checkpoint.{}{}{}", own_prefix, identity(*this),
                     owner.book.empty() ? "" : ".", owner.book);
}

std::string Context::resync_topic() const {
  return fmt::format("{}resyncs.{}", own_prefix, pipeline_and_sink(*this));
}

std::string Context::transactional_id(const std::string& holder, std::uint64_t epoch,
                                      bool of_worker) const {
  std::string id = "leafcutter." + identity(*this);
  if (!holder.empty()) id += '.' + holder;
  if (of_worker) id += fmt::format(".{}", epoch);
  return id;
}

Result<Description> Context::ensure_table(const std::string& name) const {
  // Only closed segments are compacted, and each start reads the topic whole.
  NewTopics settings{.partitions = 1,
                     .replicas = own.new_topics.replicas,
                     .config = {{"cleanup.policy", "compact"},
                                {"segment.bytes", "4194304"},
                                {"delete.retention.ms", "600000"}}};
  Result<Description> topic = ensure_topic(reader, name, settings);
  if (!topic && (topic.error().code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION ||
                 topic.error().code == RD_KAFKA_RESP_ERR_INVALID_CONFIG)) {
    // Hosted clusters have bounds of their own.
    settings.config = {{"cleanup.policy", "compact"}};
    topic = ensure_topic(reader, name, settings);
  }
  if (!topic || topic->is_compacted) return topic;
  return halt(fmt::format("the Kafka topic {} would forget what Leafcutter keeps in it", name),
              "set its cleanup.policy to compact");
}

Failure Context::start_over(std::string why) {
  return halt(std::move(why), {}, Cause::target_gone);
}

Failure Context::superseded() const {
  return halt("this run is superseded: a later one has taken over Kafka at " + own.access.brokers,
              "stop one of the two", Cause::superseded);
}

}  // namespace leafcutter::kafka
