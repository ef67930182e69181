#include "state/lease.h"

#include <fmt/format.h>

#include <condition_variable>

#include "base/log.h"

namespace leafcutter::server_state {
namespace {

using std::chrono::steady_clock;

Result<> nothing(Draft& /*draft*/) { return {}; }

}  // namespace

/// What one try_take() has seen.
struct Lease::Watch {
  struct Sighting {
    std::string holder;
    WallTime expires;
    steady_clock::time_point at;
  };

  std::optional<Sighting> first;
  steady_clock::time_point last_look = steady_clock::now();
  std::optional<steady_clock::time_point> outage_ended;
};

Lease::~Lease() {
  if (!was_taken_) return;
  renewer_.request_stop();
  renewer_.join();
  // If this fails, the lease expires.
  std::ignore = editor_.transact([&](Draft& draft) -> Result<> {
    if (draft.head.holder != id_) return {};
    draft.head.holder.clear();
    draft.change_head();
    return {};
  });
}

Result<bool> Lease::try_take() {
  const std::scoped_lock guard(taking_);
  if (was_taken_) return transact(nothing).transform([] { return true; });
  Bid outcome = Bid::undecided;
  for (Watch watch;; std::this_thread::sleep_for(term_ / 64)) {
    const Result<> looked = editor_.transact([&](Draft& draft) -> Result<> {
      LC_ASSIGN(outcome, bid(draft, watch));
      return {};
    });
    has_met_outage_ = !looked;
    LC_TRY(looked);
    if (outcome != Bid::undecided) break;
    if (!std::exchange(has_told_of_wait_, true)) {
      log::info("waiting up to {} s to learn whether the holder of the lease is alive",
                std::chrono::ceil<std::chrono::seconds>(term_).count());
    }
  }
  if (outcome == Bid::lost) return false;
  was_taken_ = true;
  renewer_ = std::jthread([this](const std::stop_token& stop) { keep_renewing(stop); });
  return true;
}

Result<Lease::Bid> Lease::bid(Draft& draft, Watch& watch) {
  Head& head = draft.head;
  LC_ASSIGN(id_, draft.table.client_id());
  // It is ours already if the reply to an earlier bid was lost.
  if (!head.holder.empty() && head.holder != id_) {
    auto& first = watch.first;
    if (!first) first = {head.holder, head.expires, steady_clock::now()};
    if (first->holder != head.holder || first->expires != head.expires) return Bid::lost;
    LC_ASSIGN(const WallTime now, draft.table.now());
    const auto moment = steady_clock::now();
    // An election shows as a slow answer. That counts once, or a slow server would have no holder.
    const bool was_slow = moment - std::exchange(watch.last_look, moment) > term_ / 4;
    if (!watch.outage_ended && (has_met_outage_ || was_slow)) watch.outage_ended = moment;
    if (watch.outage_ended && moment - *watch.outage_ended < term_) return Bid::undecided;
    // Our own clock bounds the wait, should the server's have been set back.
    if (now < head.expires && moment - first->at < term_) return Bid::undecided;
    LC_TRY(draft.table.expel(head.holder));
  }
  // Counting takes long, so it is done only here, before anything relies on the state.
  LC_ASSIGN(const std::int64_t entries, draft.table.count());
  if (head.commits > 0 && entries != head.entries + 1) return draft.damaged();
  head.holder = id_;
  LC_TRY(renew(draft));
  return Bid::won;
}

Result<bool> Lease::is_held_by_another() {
  bool is_held = false;
  LC_TRY(editor_.transact([&](Draft& draft) -> Result<> {
    LC_ASSIGN(const WallTime now, draft.table.now());
    const Head& head = draft.head;
    is_held = !head.holder.empty() && head.holder != id_ && now < head.expires;
    return {};
  }));
  return is_held;
}

Result<> Lease::transact(const Editor::Work& work) {
  return editor_.transact([&](Draft& draft) -> Result<> {
    if (!was_taken_) return work(draft);
    if (draft.head.holder != id_) {
      return halt(fmt::format("this process has lost its lease on the state in {} to another",
                              draft.table.place()),
                  "it was frozen or cut off for too long", Cause::superseded);
    }
    // Any call renews it, so that the thread need not win the editor from a stream of others.
    if (draft.head.expires != renewed_until_ || steady_clock::now() - renewed_at_ >= term_ / 6) {
      LC_TRY(renew(draft));
    }
    draft.is_by_holder = true;
    return work(draft);
  });
}

Result<> Lease::renew(Draft& draft) {
  LC_ASSIGN(const WallTime now, draft.table.now());
  renewed_at_ = steady_clock::now();
  draft.head.expires = renewed_until_ = now + term_;
  draft.is_by_holder = true;
  draft.change_head();
  return {};
}

void Lease::keep_renewing(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, term_ / 12, [&] { return stop.stop_requested(); })) {
    // The engine's own calls meet the same error, and report it.
    std::ignore = transact(nothing);
  }
}

}  // namespace leafcutter::server_state
