#include "clients/kafka_table.h"

#include "clients/kafka_admin.h"

namespace leafcutter::kafka {
namespace {

/// Fetches from the first partition while it lives. It needs no consumer group.
class Reading {
 public:
  Reading(const Client& client, const std::string& name, std::int64_t from)
      : topic_(rd_kafka_topic_new(client.get(), name.c_str(), nullptr)),
        is_started_(topic_ && rd_kafka_consume_start(topic_.get(), 0, from) == 0) {}
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading() {
    if (is_started_) rd_kafka_consume_stop(topic_.get(), 0);
  }

  [[nodiscard]] OwnedMessage next() const {
    if (!is_started_) return nullptr;
    return OwnedMessage(rd_kafka_consume(topic_.get(), 0, milliseconds(patience)));
  }

 private:
  OwnedTopic topic_;
  bool is_started_;
};

}  // namespace

Result<std::unique_ptr<Client>> open_table_reader(const KafkaAccess& access) {
  return Client::open(RD_KAFKA_CONSUMER, access,
                      {.defaults = {{"retry.backoff.ms", "20"}},
                       .overrides = {{"isolation.level", "read_committed"},
                                     {"enable.partition.eof", "true"},
                                     {"enable.auto.commit", "false"},
                                     {"auto.commit.enable", "false"},
                                     {"enable.auto.offset.store", "false"},
                                     {"auto.offset.reset", "earliest"},
                                     {"fetch.min.bytes", "1"},
                                     {"fetch.wait.max.ms", "5"},
                                     {"fetch.error.backoff.ms", "20"},
                                     {"fetch.queue.backoff.ms", "5"},
                                     {"queued.max.messages.kbytes", "1024"}}});
}

Result<> Table::refresh() {
  LC_ASSIGN(const std::optional<Description> topic, describe_topic(reader_, topic_));
  const std::string id = topic ? topic->id : "";
  if (!topic || id != topic_id_ || now() - read_at_ > topic->tombstone_life / 2) {
    topic_id_ = id;
    next_ = 0;
    rows_.clear();
  }
  if (!topic) return {};
  read_at_ = now();
  const Part part{topic_, 0};
  LC_ASSIGN(const Offsets ends, list_offsets(reader_, {&part, 1}, Edge::committed));
  return next_ < ends.at(part) ? read_up_to(ends.at(part)) : Result<>();
}

Result<> Table::settle() {
  LC_ASSIGN(const std::optional<Description> topic, describe_topic(reader_, topic_));
  const Part part{topic_, 0};
  if (topic) LC_TRY(await_transactions(reader_, {&part, 1}));
  return refresh();
}

Result<> Table::read_up_to(std::int64_t end) {
  const Reading reading(reader_, topic_, next_);
  while (next_ < end) {
    const OwnedMessage message = reading.next();
    if (!message) return reader_.fail(RD_KAFKA_RESP_ERR__TIMED_OUT, "read topic " + topic_);
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      next_ = std::max(next_, message->offset);
      continue;
    }
    if (message->err != 0) return reader_.fail(message->err, "read topic " + topic_);
    next_ = message->offset + 1;
    std::string key(static_cast<const char*>(message->key), message->key_len);
    if (message->payload == nullptr) {
      rows_.erase(key);
    } else {
      rows_[std::move(key)] = {message->offset,
                               {static_cast<const char*>(message->payload), message->len}};
    }
  }
  return {};
}

}  // namespace leafcutter::kafka
