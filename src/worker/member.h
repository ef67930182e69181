#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "worker/catalog.h"
#include "worker/stint.h"

namespace leafcutter::worker {

/// One sink as a member of its consumer group. Whatever changes under it, be it the assignment, a
/// topic or a target, it ends its stint and starts another. That is the same as a restart after a
/// crash, so it needs no safeguards of its own.
class Member {
 public:
  /// What the operator wants of the sink.
  struct Orders {
    bool is_paused = false;
    Requests requests;
  };

  /// With `until` it is done once the whole group has delivered all before those offsets.
  Member(const Wiring& wiring, std::size_t sink, std::unique_ptr<Group> group, Addresses& addresses,
         std::optional<Offsets> until);

  /// From now on. `topics` are those that the sink takes.
  void follow(std::vector<Topic> topics, std::int64_t marks_version);
  void obey(Orders orders);
  void pump();
  /// It starts no more, and commits what is durable.
  void stop() { is_stopped_ = true; }

  [[nodiscard]] std::optional<Instant> wake_time() const;
  [[nodiscard]] bool is_at_rest() const;
  [[nodiscard]] bool is_done() const { return is_done_ || (until_ && orders_.is_paused); }
  /// Why it needs a person. It stays so until it is paused.
  [[nodiscard]] const std::optional<Error>& halted() const { return halted_; }

  const SinkConfig& settings;

 private:
  void keep_subscribed();
  [[nodiscard]] Assignment look_at_group();
  [[nodiscard]] Brief brief_for(const Assignment& assignment) const;
  void start(Brief brief);
  void bury();
  void on_failure(Error error);
  [[nodiscard]] bool are_current(const PartStates& states) const;
  void check_if_done();

  const Wiring& wiring_;
  std::size_t sink_;
  Addresses& addresses_;
  std::optional<Offsets> until_;
  std::unique_ptr<Group> group_;
  Retrier membership_;
  Activity starting_;
  Activity closing_;
  Activity checking_;
  std::unique_ptr<Stint> stint_;
  std::vector<Topic> topics_;
  std::int64_t marks_version_ = 0;
  std::vector<std::string> subscription_;
  Orders orders_;
  std::uint64_t starts_ = 0;
  std::uint64_t told_assignment_ = 0;
  std::optional<Error> halted_;
  Backoff backoff_;
  Instant next_start_;
  Instant next_check_;
  Instant others_moved_at_;
  Bookmarks last_seen_;
  bool needs_review_ = false;
  bool has_lost_offsets_ = false;
  bool is_stopped_ = false;
  bool is_done_ = false;
};

}  // namespace leafcutter::worker
