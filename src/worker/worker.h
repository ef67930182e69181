#pragma once

#include <deque>
#include <optional>
#include <set>

#include "worker/member.h"

namespace leafcutter::worker {

struct Start {
  Catalog catalog;
  std::vector<Member::Orders> orders;          ///< For each sink.
  std::vector<std::unique_ptr<Group>> groups;  ///< For each sink.
  std::optional<Offsets> until;
};

/// Checks the file against the topics. It blocks. With `once`, the worker ends when its groups have
/// delivered all that the topics hold now.
[[nodiscard]] Result<Start> start_up(const Wiring& wiring, const Persistence& persist, bool once);

/// Keeps the sinks in step with the topics. It is driven like the Engine.
class Worker {
 public:
  Worker(const Wiring& wiring, Start start);

  void pump();
  [[nodiscard]] Instant wake_time() const;
  /// Takes in nothing more, and ends when what it has written is committed.
  void drain();

  [[nodiscard]] const std::optional<Result<>>& outcome() const { return outcome_; }
  [[nodiscard]] bool has_halted_sink() const;

 private:
  void adopt(Catalog catalog);
  void poll();
  void decide_outcome();

  const Wiring& wiring_;
  std::optional<Result<>> outcome_;
  std::optional<Error> failure_;
  Addresses addresses_;
  std::deque<Member> members_;
  std::shared_ptr<const Catalog> catalog_;
  Activity listing_;
  Activity polling_;
  Instant next_listing_;
  Instant next_poll_;
  std::set<std::string> told_;
  bool is_draining_ = false;
};

}  // namespace leafcutter::worker
