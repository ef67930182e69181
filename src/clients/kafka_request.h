#pragma once

#include <span>
#include <string>

#include "clients/kafka.h"

namespace leafcutter::kafka {

/// One admin request, and the wait for its answer.
class Request {
 public:
  Request(const Client& client, std::string action)
      : client_(client),
        action_(std::move(action)),
        queue_(rd_kafka_queue_new(client.get())),
        options_(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY)) {
    rd_kafka_AdminOptions_set_request_timeout(options(), milliseconds(patience), nullptr, 0);
  }

  [[nodiscard]] rd_kafka_AdminOptions_t* options() const { return options_.get(); }
  [[nodiscard]] rd_kafka_queue_t* queue() const { return queue_.get(); }

  [[nodiscard]] Result<OwnedEvent> answer() const {
    client_.discard_errors();
    for (const Instant deadline = now() + patience + Duration(1000); now() < deadline;) {
      if (OwnedEvent event{rd_kafka_queue_poll(queue(), milliseconds(Duration(100)))}) {
        LC_TRY(check(rd_kafka_event_error(event.get())));
        client_.note_answer();
        return event;
      }
      LC_TRY(client_.check_welcome(action_));
    }
    return client_.fail(RD_KAFKA_RESP_ERR__TIMED_OUT, action_);
  }

  [[nodiscard]] Result<> check(rd_kafka_resp_err_t code) const {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
    return client_.fail(code, action_);
  }

 private:
  const Client& client_;
  std::string action_;
  OwnedQueue queue_;
  Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options_;
};

/// The items of one of the library's lists.
template <class Getter, class Holder>
auto items(Getter get, Holder* holder) {
  std::size_t count = 0;
  auto* first = get(holder, &count);
  return std::span(first, count);
}

}  // namespace leafcutter::kafka
