#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <thread>

#include "clients/kafka_admin.h"
#include "clients/kafka_marks.h"
#include "sources/kafka_source.h"
#include "unit/outcomes.h"

namespace leafcutter {

using namespace std::chrono_literals;

template <class Probe>
void wait_for(Probe probe) {
  for (const Instant deadline = kafka::now() + 90s; !probe(); std::this_thread::sleep_for(5ms)) {
    if (kafka::now() > deadline) throw std::runtime_error("waited in vain");
  }
}

inline std::string unique_name() { return "t" + std::to_string(std::random_device()()); }

/// The broker that KAFKA_BROKERS names. test_topics_port.py sets it.
inline KafkaAccess broker() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable.
  const char* address = std::getenv("KAFKA_BROKERS");
  if (address == nullptr) throw std::runtime_error("KAFKA_BROKERS is not set");
  return {.brokers = address};
}

class Producer {
 public:
  explicit Producer(kafka::Properties properties = {})
      : client_(must(kafka::Client::open(RD_KAFKA_PRODUCER, broker(),
                                         {.defaults = {{"message.max.bytes", "20000000"},
                                                       {"linger.ms", "0"},
                                                       {"retry.backoff.ms", "20"}},
                                          .overrides = std::move(properties)}))) {}

  [[nodiscard]] static Producer in_a_transaction() {
    Producer producer({{"transactional.id", unique_name()}, {"enable.idempotence", "true"}});
    check(rd_kafka_init_transactions(producer.client_->get(), -1));
    check(rd_kafka_begin_transaction(producer.client_->get()));
    return producer;
  }

  [[nodiscard]] Topic create(std::int32_t partitions, kafka::Properties config = {}) const {
    const kafka::Description made =
        must(kafka::ensure_topic(*client_, unique_name(), {partitions, 1, std::move(config)}));
    return {made.name,           made.id,      made.partitions, made.is_compacted,
            made.tombstone_life, std::nullopt, made.partitions};
  }

  void mark(const Topic& topic, const TopicMark& mark) const {
    must(
        kafka::ensure_topic(*client_, kafka::marks_topic, {1, 1, {{"cleanup.policy", "compact"}}}));
    const kafka::MarkRow row = kafka::row_of(kafka::StoredMark{
        .topic = topic.name, .topic_id = topic.id, .mark = mark, .partitions = topic.spread});
    write({kafka::marks_topic, 0}, {.key = row.key, .value = row.value});
  }

  void send(const Part& part, const formats::TopicRecord& record) const {
    const auto code = rd_kafka_producev(
        client_->get(), RD_KAFKA_VTYPE_TOPIC, part.topic.c_str(), RD_KAFKA_VTYPE_PARTITION,
        part.number, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY,
        record.key.data(), record.key.size(), RD_KAFKA_VTYPE_VALUE,
        record.value ? record.value->data() : nullptr, record.value.value_or("").size(),
        RD_KAFKA_VTYPE_HEADER, formats::stamp_header, record.stamp.data(), record.stamp.size(),
        RD_KAFKA_VTYPE_END);
    if (code != 0) throw std::runtime_error(rd_kafka_err2str(code));
  }

  void flush() const { rd_kafka_flush(client_->get(), -1); }
  void write(const Part& part, const formats::TopicRecord& record) const {
    send(part, record);
    flush();
  }
  void commit() const { check(rd_kafka_commit_transaction(client_->get(), -1)); }
  void abort() const { check(rd_kafka_abort_transaction(client_->get(), -1)); }

  void delete_before(const Part& part, std::int64_t offset) const {
    const kafka::OwnedParts list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(list.get(), part.topic.c_str(), part.number)->offset = offset;
    rd_kafka_DeleteRecords_t* wanted = rd_kafka_DeleteRecords_new(list.get());
    const kafka::OwnedQueue queue(rd_kafka_queue_new(client_->get()));
    rd_kafka_DeleteRecords(client_->get(), &wanted, 1, nullptr, queue.get());
    rd_kafka_DeleteRecords_destroy(wanted);
    const kafka::OwnedEvent answer(rd_kafka_queue_poll(queue.get(), -1));
  }

 private:
  static void check(rd_kafka_error_t* error) {
    if (const kafka::OwnedError owned{error})
      throw std::runtime_error(rd_kafka_error_string(error));
  }

  std::unique_ptr<kafka::Client> client_;
};

}  // namespace leafcutter
