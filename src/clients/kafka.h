#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "config/destinations.h"

/// Apache Kafka, through librdkafka.
namespace leafcutter::kafka {

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { destroy(handle); }
};

template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroyer<destroy>>;

// Each must go before the client that it came from.
using OwnedError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using OwnedEvent = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using OwnedMessage = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using OwnedParts = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using OwnedQueue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using OwnedTopic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;

using Properties = std::map<std::string, std::string>;

/// How long one call waits for the brokers.
inline constexpr Duration patience{15'000};

/// As librdkafka takes a timeout.
[[nodiscard]] inline int milliseconds(Duration wait) {
  return static_cast<int>(std::max(wait, Duration::zero()).count());
}

[[nodiscard]] inline Instant now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

struct ClientSettings {
  Properties defaults;   ///< The file's `properties` outrank these,
  Properties overrides;  ///< and these outrank the file's.
  /// Sets callbacks and events. The opaque pointer and the log are taken.
  std::function<void(rd_kafka_conf_t*)> prepare;
  void* context = nullptr;  ///< For callbacks, which get it from Client::context_of.
};

/// Owns one producer or consumer, which connects when it is first used and never creates a topic by
/// the way. Any thread may call it.
///
/// The library's log is not shown, since it may quote a login. What it last said of a connection is
/// kept in our words, so that a timeout can name its cause.
class Client {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Client>> open(rd_kafka_type_t type,
                                                            const KafkaAccess& access,
                                                            const ClientSettings& settings = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }
  [[nodiscard]] static void* context_of(const rd_kafka_t* handle);

  /// Classifies, and keeps `code` in Error::code. `action` follows "cannot", as in "read topic x".
  [[nodiscard]] Failure fail(rd_kafka_resp_err_t code, std::string_view action) const;
  /// Fails if the brokers have lately turned us away, by SASL or TLS, so that waiting is no use.
  [[nodiscard]] Result<> check_welcome(std::string_view action) const;
  /// A broker has answered: forgets the trouble.
  void note_answer() const;
  /// Drops the connection errors that queue up in a consumer without a group, which nobody polls.
  void discard_errors() const;

 private:
  Client() = default;

  static void take_log(const rd_kafka_t* handle, int level, const char* facility, const char* line);
  [[nodiscard]] std::optional<Error> trouble() const;

  rd_kafka_t* handle_ = nullptr;
  std::string brokers_;
  void* context_ = nullptr;
  bool is_polled_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<Error> trouble_;
  Instant troubled_at_;
};

}  // namespace leafcutter::kafka
