#include "engine/revisitor.h"

#include <algorithm>

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t keys_per_page = 2000;
// No network holds a request for longer.
constexpr Duration doubt_lifetime = 10min;

struct Poll {
  const std::string& sink;
  std::vector<ParkedKey> expired;
  bool begins_last_pass;
  bool includes_refused;
  WallTime due_by;
  WallTime now;

  [[nodiscard]] Result<std::vector<ParkedKey>> run(Store& store) const {
    if (!expired.empty()) LC_TRY(store.unpark(expired));
    if (begins_last_pass) {
      LC_TRY(store.make_due(sink, Parking::conflict, due_by));
      // A poll whose keys were never written has put them off.
      LC_TRY(store.make_due(sink, Parking::repair, due_by));
    }
    if (includes_refused) LC_TRY(store.make_due(sink, Parking::refused, due_by));
    LC_ASSIGN(auto keys, store.due(sink, due_by, keys_per_page));
    for (ParkedKey& key : keys) put_off(key, now);
    if (!keys.empty()) LC_TRY(store.reschedule(keys));
    return keys;
  }
};

}  // namespace

void put_off(ParkedKey& key, WallTime now) {
  key.due = now + std::clamp<Duration>(now - key.since, 1s, 1min);
}

Revisitor::Revisitor(const Wiring& wiring, Outlet& outlet, const GiveUp& give_up)
    : wiring_(wiring),
      outlet_(outlet),
      polling_(wiring.scheduler, wiring.patience, store_subject, give_up) {}

void Revisitor::conclude() {
  if (concluding_since_) return;
  concluding_since_ = wiring_.scheduler.wall_time();
}

void Revisitor::pump() {
  if (is_stopped_ || has_concluded() || !polling_.is_ready() ||
      outlet_.delivery.durable_step() < awaited_step_ ||
      (!concluding_since_ && wiring_.scheduler.now() < next_poll_)) {
    return;
  }
  const WallTime now = wiring_.scheduler.wall_time();
  const bool is_concluding = concluding_since_.has_value();
  // A parked document may have gone meanwhile, and no sweep finds what the target never had.
  const std::uint64_t resyncs = outlet_.ledger.resyncs_ended();
  Poll poll{outlet_.settings.name,
            expired_,
            is_concluding && !conflicts_are_due_,
            resyncs != seen_resyncs_,
            concluding_since_.value_or(now),
            now};
  polling_.start([&store = wiring_.store, job = std::move(poll)] { return job.run(store); },
                 [this, is_concluding, resyncs](Keys due) {
                   seen_resyncs_ = resyncs;
                   expired_.clear();
                   conflicts_are_due_ = is_concluding;
                   has_concluded_ = is_concluding && due.empty();
                   next_poll_ = wiring_.scheduler.now() + (due.empty() ? 500ms : 0ms);
                   if (!due.empty() && !is_stopped_) admit_page(std::move(due));
                 });
}

void Revisitor::admit_page(Keys due) {
  const auto keys = std::make_shared<const Keys>(std::move(due));
  const WallTime now = wiring_.scheduler.wall_time();
  Step step{.owners = {keys}};
  for (const ParkedKey& key : *keys) {
    const BindingRef binding = outlet_.targets.find(key.collection);
    if (!binding || (key.why == Parking::doubt && now - key.since > doubt_lifetime)) {
      expired_.push_back(key);
    }
    if (!binding) continue;
    step.changes.push_back(make_refresh(binding, key.id.view(), now));
    step.bytes += sizeof key + key.id.view().bytes.size();
    if (key.why != Parking::doubt) outlet_.delivery.note_parked(step.changes.back().hash);
  }
  awaited_step_ = outlet_.sequencer->admit(std::move(step));
}

}  // namespace leafcutter
