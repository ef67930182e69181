#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clients/kafka.h"
#include "ports/topics.h"

namespace leafcutter::kafka {

/// Fetches the committed records of some parts, without a consumer group. Used by one thread at a
/// time.
class Reader {
 public:
  /// `fetch_bytes` is asked of a broker at a time, which sends more only for one larger batch.
  [[nodiscard]] static Result<std::unique_ptr<Reader>> open(const KafkaAccess& access,
                                                            std::size_t fetch_bytes);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// `offset` may be RD_KAFKA_OFFSET_BEGINNING.
  [[nodiscard]] Result<> start(const Part& part, std::int64_t offset);
  /// Stops every part. Nothing that was fetched before is given afterwards.
  void stop();
  /// Fetches from these offsets anew, so that a broker says again whether they are the ends.
  void seek(const Offsets& offsets);

  /// A record, a part's end or a part's error; null after `wait`. It must go before the reader.
  [[nodiscard]] OwnedMessage next(Duration wait);

  [[nodiscard]] const Client& client() const { return *client_; }

 private:
  explicit Reader(std::unique_ptr<Client> client);

  std::unique_ptr<Client> client_;
  OwnedQueue queue_;
  std::map<std::string, OwnedTopic> topics_;
  std::vector<std::pair<rd_kafka_topic_t*, std::int32_t>> started_;
  std::vector<OwnedMessage> waiting_;  ///< The next is the last.
};

/// Views into the message.
[[nodiscard]] formats::TopicRecord record_of(const rd_kafka_message_t& message);

}  // namespace leafcutter::kafka
