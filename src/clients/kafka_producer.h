#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "clients/kafka.h"

namespace leafcutter::kafka {

struct Header {
  std::string_view name;
  std::string_view value;  ///< Empty: the header is left out.
};

/// All views.
struct Outgoing {
  std::string_view key;
  std::optional<std::string_view> value;  ///< Nothing: a tombstone.
  std::span<const Header> headers;

  /// No less than a batch with this record alone takes, which is what the brokers limit.
  [[nodiscard]] std::size_t wire_bytes() const;
};

/// An idempotent producer. With a transactional id, send() begins a transaction if none is open.
/// Used by one thread at a time.
class Producer {
 public:
  /// With an id, it has fenced each earlier producer of that id, and ended its transaction.
  [[nodiscard]] static Result<std::unique_ptr<Producer>> open(
      const KafkaAccess& access, const std::string& transactional_id = {});
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  /// Tries briefly to abort what is open, which would hold up the topics' readers.
  ~Producer();

  /// For send(), once the client knows of that many partitions. It lasts as long as the producer.
  [[nodiscard]] Result<rd_kafka_topic_t*> topic(const std::string& name, std::int32_t partitions);
  /// Copies the record into the queue.
  [[nodiscard]] Result<> send(rd_kafka_topic_t* topic, std::int32_t partition,
                              const Outgoing& record);
  /// Waits until the brokers have all that was sent. Unless it is broken, it may be called again.
  [[nodiscard]] Result<> flush();
  /// The same for the open transaction, if there is one.
  [[nodiscard]] Result<> commit();

  /// A commit's outcome is not known yet, and nothing can be sent until it is.
  [[nodiscard]] bool is_committing() const { return phase_ == Phase::committing; }
  /// What has made it useless, if anything has: a lost record, a fence, an expired transaction.
  [[nodiscard]] const std::optional<Error>& breakage() const { return breakage_; }
  /// The most bytes that the client puts into one batch of several records, and into one record.
  [[nodiscard]] std::size_t batch_bytes() const { return batch_bytes_; }
  [[nodiscard]] std::size_t record_bytes() const { return record_bytes_; }

 private:
  enum class Phase : std::uint8_t { idle, open, committing };

  Producer() = default;

  static void take_report(rd_kafka_t* handle, const rd_kafka_message_t* message, void* opaque);
  [[nodiscard]] Result<> begin();
  [[nodiscard]] Result<> check(OwnedError error, std::string_view action);
  [[nodiscard]] Failure break_with(rd_kafka_resp_err_t code, std::string_view action);

  std::optional<Error> breakage_;
  std::unique_ptr<Client> client_;
  std::map<std::string, OwnedTopic> topics_;
  bool is_transactional_ = false;
  Phase phase_ = Phase::idle;
  std::size_t batch_bytes_ = 0;
  std::size_t record_bytes_ = 0;
  std::size_t sent_ = 0;
  std::chrono::steady_clock::time_point ready_at_;  ///< For the next transaction.
};

}  // namespace leafcutter::kafka
