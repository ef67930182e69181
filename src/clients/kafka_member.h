#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "clients/kafka.h"
#include "ports/topics.h"

namespace leafcutter::kafka {

/// One member of a consumer group, which fetches nothing. One thread at a time polls it and
/// answers; any may commit.
class Member {
 public:
  struct Assigned {
    std::vector<Part> parts;
    std::int32_t generation = 0;
  };
  /// The rebalance goes on after let_go().
  struct Revoked {
    bool is_lost = false;  ///< The group has already gone on without this member.
  };
  struct Trouble {
    Error error;
    bool is_fatal = false;  ///< Only a new member can go on.
  };
  using News = std::variant<std::monostate, Assigned, Revoked, Trouble>;

  [[nodiscard]] static Result<std::unique_ptr<Member>> open(const KafkaAccess& access,
                                                            const std::string& group);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  /// Leaves the group. With the brokers away, that takes until their requests time out.
  ~Member();

  /// With no topics it leaves.
  [[nodiscard]] Result<> subscribe(const std::vector<std::string>& topics);
  [[nodiscard]] News poll(Duration wait);
  /// Ends a poll() early, from any thread.
  void wake() const;
  void let_go();

  /// Nothing once its parts are lost.
  [[nodiscard]] std::optional<std::int32_t> generation() const;
  /// Does not block. A let_go() that follows takes effect only once this commit has ended.
  [[nodiscard]] Result<OwnedQueue> send_commit(const Bookmarks& bookmarks) const;
  /// Fails with Cause::superseded if the coordinator no longer counts this member in.
  [[nodiscard]] Result<> await_commit(const OwnedQueue& answer) const;

  [[nodiscard]] Failure failure_to_join(rd_kafka_resp_err_t code) const;

 private:
  Member(std::unique_ptr<Client> client, std::string group);

  [[nodiscard]] News answer_rebalance(rd_kafka_event_t* event);
  [[nodiscard]] Result<> check_commit(rd_kafka_resp_err_t code) const;

  std::unique_ptr<Client> client_;
  OwnedQueue events_;
  std::string group_;
  bool owes_let_go_ = false;
};

}  // namespace leafcutter::kafka
