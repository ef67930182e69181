#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "state/editor.h"

namespace leafcutter::server_state {

/// The lock of a name, on the server's clock. It is renewed by a thread, and released when this is
/// destroyed. Expiry alone does not end it: only a successor does, so an outage of the server costs
/// the holder nothing. A bidder that has met the outage too lets the holder come back first. Any
/// thread may call it.
class Lease {
 public:
  Lease(Editor& editor, Duration term) : editor_(editor), term_(term) {}
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  /// If another has it, waits until that one renews it (false) or it is free: at most one term
  /// while the server answers.
  [[nodiscard]] Result<bool> try_take();
  [[nodiscard]] Result<bool> is_held_by_another();

  /// Editor::transact, refused if this has had the lease and lost it.
  [[nodiscard]] Result<> transact(const Editor::Work& work);

 private:
  enum class Bid : std::uint8_t { undecided, won, lost };
  struct Watch;

  [[nodiscard]] Result<Bid> bid(Draft& draft, Watch& watch);
  [[nodiscard]] Result<> renew(Draft& draft);
  void keep_renewing(const std::stop_token& stop);

  Editor& editor_;
  const Duration term_;
  std::mutex taking_;
  // These two are used only under that mutex.
  bool has_told_of_wait_ = false;
  bool has_met_outage_ = false;
  std::atomic<bool> was_taken_ = false;
  // These three are used only inside the editor's work.
  std::string id_;
  WallTime renewed_until_;
  std::chrono::steady_clock::time_point renewed_at_;
  std::jthread renewer_;
};

}  // namespace leafcutter::server_state
