#include "clients/kafka_producer.h"

#include <algorithm>
#include <array>
#include <thread>

#include "clients/kafka_admin.h"

namespace leafcutter::kafka {
namespace {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;

/// The coordinator answers a commit after one write, and needs two more to finish it. The library
/// waits 20 ms if the next transaction comes before that, so a shorter wait of our own is a gain.
Clock::duration pause_after(Clock::duration commit) {
  return std::clamp<Clock::duration>(2 * commit, 2ms, 10ms);
}

std::size_t setting(const Client& client, const char* name) {
  std::array<char, 32> text{};
  std::size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client.get()), name, text.data(), &size);
  return std::strtoull(text.data(), nullptr, 10);
}

}  // namespace

std::size_t Outgoing::wire_bytes() const {
  constexpr std::size_t batch_and_record_overhead = 61 + 36;
  constexpr std::size_t header_overhead = 6;
  std::size_t bytes = batch_and_record_overhead + key.size() + value.value_or("").size();
  for (const Header& header : headers) {
    if (!header.value.empty()) bytes += header_overhead + header.name.size() + header.value.size();
  }
  return bytes;
}

Result<std::unique_ptr<Producer>> Producer::open(const KafkaAccess& access,
                                                 const std::string& transactional_id) {
  std::unique_ptr<Producer> producer(new Producer());
  // The engine's batch bounds the queue, and each ends with a flush, so lingering delays nothing.
  ClientSettings settings{
      .defaults = {{"message.max.bytes", "1000000000"},
                   {"queue.buffering.max.messages", "0"},
                   {"batch.size", "262144"},
                   {"linger.ms", "100"},
                   {"topic.metadata.propagation.max.ms", "3000"}},
      .overrides = {{"enable.idempotence", "true"}},
      .prepare = [](rd_kafka_conf_t* conf) { rd_kafka_conf_set_dr_msg_cb(conf, take_report); },
      .context = producer.get()};
  producer->is_transactional_ = !transactional_id.empty();
  if (producer->is_transactional_) settings.overrides["transactional.id"] = transactional_id;
  LC_ASSIGN(producer->client_, Client::open(RD_KAFKA_PRODUCER, access, settings));
  const Client& client = *producer->client_;
  producer->record_bytes_ = setting(client, "message.max.bytes");
  producer->batch_bytes_ = setting(client, "batch.size");
  // Without a connection at hand, the library would look for one only after half a second.
  LC_TRY(cluster_id(client));
  if (producer->is_transactional_) {
    LC_TRY(producer->check(
        OwnedError(rd_kafka_init_transactions(client.get(), milliseconds(patience))),
        "take the transactional id " + transactional_id));
  }
  return producer;
}

Producer::~Producer() {
  if (phase_ == Phase::open) {
    const OwnedError ignored(rd_kafka_abort_transaction(client_->get(), milliseconds(2s)));
  }
}

Result<rd_kafka_topic_t*> Producer::topic(const std::string& name, std::int32_t partitions) {
  const std::string action = "find the partitions of topic " + name;
  OwnedTopic& handle = topics_[name];
  if (!handle) handle.reset(rd_kafka_topic_new(client_->get(), name.c_str(), nullptr));
  if (!handle) return client_->fail(rd_kafka_last_error(), action);
  const rd_kafka_metadata_t* found = nullptr;
  auto code = rd_kafka_metadata(client_->get(), 0, handle.get(), &found, milliseconds(patience));
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client_->fail(code, action);
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned(found);
  if (found->topic_cnt == 1 && found->topics->partition_cnt >= partitions) return handle.get();
  code = found->topic_cnt == 1 ? found->topics->err : code;
  return client_->fail(code != 0 ? code : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, action);
}

Result<> Producer::send(rd_kafka_topic_t* topic, std::int32_t partition, const Outgoing& record) {
  if (breakage_) return Failure(*breakage_);
  if (is_transactional_ && phase_ == Phase::idle) LC_TRY(begin());
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      rd_kafka_headers_new(record.headers.size()));
  for (const auto& [name, value] : record.headers) {
    if (value.empty()) continue;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the sizes go with them.
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value.data(),
                        std::ssize(value));
  }
  const auto bytes = [](std::optional<std::string_view> text) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only copies from it.
    char* first = !text ? nullptr : const_cast<char*>(text->empty() ? "" : text->data());
    return decltype(rd_kafka_vu_t::u){.mem = {first, text ? text->size() : 0}};
  };
  const std::array<rd_kafka_vu_t, 6> fields{{{RD_KAFKA_VTYPE_RKT, {.rkt = topic}},
                                             {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
                                             {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
                                             {RD_KAFKA_VTYPE_KEY, bytes(record.key)},
                                             {RD_KAFKA_VTYPE_VALUE, bytes(record.value)},
                                             {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}}}};
  const auto produce = [&] {
    const OwnedError error(rd_kafka_produceva(client_->get(), fields.data(), fields.size()));
    return rd_kafka_error_code(error.get());
  };
  rd_kafka_resp_err_t code = produce();
  // Only if `properties` have made the queue smaller than a batch.
  if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && flush()) code = produce();
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return break_with(code, std::string("write to topic ") + rd_kafka_topic_name(topic));
  }
  std::ignore = headers.release();
  // Frees the records that the brokers have.
  if (++sent_ % 256 == 0) rd_kafka_poll(client_->get(), 0);
  return {};
}

Result<> Producer::flush() {
  constexpr std::string_view action = "write";
  for (const Instant deadline = now() + patience; !breakage_;) {
    const auto code = rd_kafka_flush(client_->get(), milliseconds(200ms));
    if (rd_kafka_fatal_error(client_->get(), nullptr, 0) != 0) {
      return break_with(RD_KAFKA_RESP_ERR__FATAL, action);
    }
    if (breakage_) break;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
    if (now() > deadline) return client_->fail(code, action);
  }
  return Failure(*breakage_);
}

Result<> Producer::commit() {
  if (phase_ == Phase::idle) return {};
  LC_TRY(flush());
  phase_ = Phase::committing;
  const Clock::time_point began = Clock::now();
  LC_TRY(check(OwnedError(rd_kafka_commit_transaction(client_->get(), milliseconds(patience))),
               "commit a transaction"));
  phase_ = Phase::idle;
  ready_at_ = Clock::now() + pause_after(Clock::now() - began);
  client_->note_answer();
  return {};
}

void Producer::take_report(rd_kafka_t* handle, const rd_kafka_message_t* message,
                           void* /*opaque*/) {
  if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  auto& producer = *static_cast<Producer*>(Client::context_of(handle));
  if (producer.breakage_) return;
  std::ignore = producer.break_with(
      message->err, std::string("write to topic ") + rd_kafka_topic_name(message->rkt));
}

Result<> Producer::begin() {
  std::this_thread::sleep_until(ready_at_);
  LC_TRY(check(OwnedError(rd_kafka_begin_transaction(client_->get())), "begin a transaction"));
  phase_ = Phase::open;
  return {};
}

Result<> Producer::check(OwnedError error, std::string_view action) {
  if (!error) return {};
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
  if (rd_kafka_error_is_retriable(error.get()) != 0) return client_->fail(code, action);
  return break_with(code, action);
}

Failure Producer::break_with(rd_kafka_resp_err_t code, std::string_view action) {
  // A fatal error is the cause of whatever else goes wrong.
  if (rd_kafka_fatal_error(client_->get(), nullptr, 0) != 0) code = RD_KAFKA_RESP_ERR__FATAL;
  if (!breakage_) breakage_ = client_->fail(code, action).error();
  return Failure(*breakage_);
}

}  // namespace leafcutter::kafka
