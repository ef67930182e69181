#include "clients/kafka_reader.h"

#include <array>
#include <ranges>

#include "base/bytes.h"

namespace leafcutter::kafka {
namespace {

constexpr std::size_t messages_at_a_time = 64;

std::string_view view_of(const void* start, std::size_t size) {
  return {static_cast<const char*>(start), size};
}

std::string_view header_of(const rd_kafka_headers_t* headers, const char* name) {
  const void* start = nullptr;
  std::size_t size = 0;
  if (rd_kafka_header_get_last(headers, name, &start, &size) != 0) return {};
  return view_of(start, size);
}

}  // namespace

Result<std::unique_ptr<Reader>> Reader::open(const KafkaAccess& access, std::size_t fetch_bytes) {
  const ClientSettings settings{
      .defaults = {{"fetch.max.bytes", std::to_string(fetch_bytes)},
                   {"max.partition.fetch.bytes", std::to_string(fetch_bytes)},
                   // All parts share one queue, whose size counts values alone. Hence the second
                   // bound, for tombstones and small records.
                   {"queued.max.messages.kbytes", std::to_string(2 * fetch_bytes / kibibyte)},
                   {"queued.min.messages", "5000"},
                   {"fetch.queue.backoff.ms", "5"},
                   // An end is known only when a fetch has come back empty.
                   {"fetch.wait.max.ms", "100"},
                   {"fetch.error.backoff.ms", "100"}},
      .overrides = {{"isolation.level", "read_committed"},
                    {"enable.partition.eof", "true"},
                    {"enable.auto.commit", "false"},
                    {"auto.commit.enable", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"auto.offset.reset", "error"},
                    // It limits nothing that is read, but fetch.max.bytes may not be less.
                    {"message.max.bytes", std::to_string(fetch_bytes)}}};
  LC_ASSIGN(std::unique_ptr<Client> client, Client::open(RD_KAFKA_CONSUMER, access, settings));
  return std::unique_ptr<Reader>(new Reader(std::move(client)));
}

Reader::Reader(std::unique_ptr<Client> client)
    : client_(std::move(client)), queue_(rd_kafka_queue_new(client_->get())) {}

Reader::~Reader() { stop(); }

Result<> Reader::start(const Part& part, std::int64_t offset) {
  OwnedTopic& topic = topics_[part.topic];
  if (!topic) topic.reset(rd_kafka_topic_new(client_->get(), part.topic.c_str(), nullptr));
  if (!topic || rd_kafka_consume_start_queue(topic.get(), part.number, offset, queue_.get()) != 0) {
    return client_->fail(rd_kafka_last_error(), "read topic " + part.topic);
  }
  started_.emplace_back(topic.get(), part.number);
  return {};
}

void Reader::stop() {
  for (const auto& [topic, number] : started_) rd_kafka_consume_stop(topic, number);
  started_.clear();
  // The library drops old records by itself, but not all errors.
  while (next(Duration::zero())) {
  }
}

void Reader::seek(const Offsets& offsets) {
  const OwnedParts parts(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [part, offset] : offsets) {
    rd_kafka_topic_partition_list_add(parts.get(), part.topic.c_str(), part.number)->offset =
        offset;
  }
  std::erase_if(waiting_, [&](const OwnedMessage& message) {
    const bool is_fetched = message->err == 0 || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    return is_fetched && offsets.contains({rd_kafka_topic_name(message->rkt), message->partition});
  });
  // It fails only for a part that has stopped, and so has an error waiting.
  const OwnedError ignored(rd_kafka_seek_partitions(client_->get(), parts.get(), 0));
}

OwnedMessage Reader::next(Duration wait) {
  if (waiting_.empty()) {
    client_->discard_errors();
    std::array<rd_kafka_message_t*, messages_at_a_time> batch{};
    // Given time to wait, this call would wait for a full batch.
    const auto count = rd_kafka_consume_batch_queue(queue_.get(), 0, batch.data(), batch.size());
    if (count <= 0) return OwnedMessage(rd_kafka_consume_queue(queue_.get(), milliseconds(wait)));
    for (rd_kafka_message_t* each : std::span(batch).first(count) | std::views::reverse) {
      waiting_.emplace_back(each);
    }
  }
  OwnedMessage message = std::move(waiting_.back());
  waiting_.pop_back();
  return message;
}

formats::TopicRecord record_of(const rd_kafka_message_t& message) {
  formats::TopicRecord record{.key = view_of(message.key, message.key_len)};
  if (message.payload != nullptr) record.value = view_of(message.payload, message.len);
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    record.stamp = header_of(headers, formats::stamp_header);
    record.document = header_of(headers, formats::document_header);
    record.id = header_of(headers, formats::id_header);
  }
  return record;
}

}  // namespace leafcutter::kafka
