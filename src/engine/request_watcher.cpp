#include "engine/request_watcher.h"

#include <algorithm>

namespace leafcutter {

using namespace std::chrono_literals;

RequestWatcher::RequestWatcher(const Wiring& wiring, SinkRunners& runners,
                               std::set<std::string> paused, const GiveUp& give_up)
    : wiring_(wiring),
      runners_(runners),
      polling_(wiring.scheduler, wiring.patience, store_subject, give_up),
      paused_(std::move(paused)) {}

bool RequestWatcher::is_up_to_date() const {
  return has_polled_ && std::ranges::all_of(requests_, [](const Request& request) {
           return request.runner != nullptr && request.runner->life() == nullptr;
         });
}

void RequestWatcher::pump() {
  for (Request& request : requests_) begin(request);
  if (!polling_.is_ready()) return;
  Store& store = wiring_.store;
  const auto saved = std::ranges::find_if(requests_, is_saved);
  const auto stopped = std::ranges::find_if(runners_, [this](const SinkRunner& runner) {
    return is_paused(runner.settings) && runner.is_paused() && runner.is_at_rest() &&
           !paused_.contains(pause_receipt(runner.settings.name));
  });
  if (saved != requests_.end()) {
    const std::int64_t number = saved->wish.number;
    polling_.start([&store, number] { return store.remove_resync_request(number); },
                   [this, number] {
                     std::erase_if(requests_,
                                   [&](const Request& each) { return each.wish.number == number; });
                   });
  } else if (stopped != runners_.end()) {
    const std::string receipt = pause_receipt(stopped->settings.name);
    polling_.start([&store, receipt] { return store.set_paused(receipt, true); },
                   [this, receipt] { paused_.insert(receipt); });
  } else if (wiring_.scheduler.now() >= next_poll_) {
    poll();
  }
}

void RequestWatcher::poll() {
  using Found = std::pair<std::vector<ResyncRequest>, std::set<std::string>>;
  polling_.start(
      [&store = wiring_.store]() -> Result<Found> {
        LC_ASSIGN(auto wishes, store.resync_requests());
        LC_ASSIGN(auto paused, store.paused_sinks());
        return Found(std::move(wishes), std::move(paused));
      },
      [this](Found found) {
        has_polled_ = true;
        next_poll_ = wiring_.scheduler.now() + 500ms;
        paused_ = std::move(found.second);
        for (ResyncRequest& wish : found.first) {
          if (wish.number <= last_number_) continue;
          last_number_ = wish.number;
          const auto runner = std::ranges::find(
              runners_, wish.sink, [](const SinkRunner& each) { return each.settings.name; });
          requests_.push_back({std::move(wish), runner == runners_.end() ? nullptr : &*runner});
        }
      });
}

bool RequestWatcher::is_saved(const Request& request) {
  if (request.runner == nullptr) return true;
  const Life* life = request.runner->life();
  return life != nullptr && request.begun_in_life == request.runner->lives() &&
         life->outlet.delivery.saved_version() >= request.version;
}

void RequestWatcher::begin(Request& request) {
  Life* life = request.runner == nullptr ? nullptr : request.runner->life();
  if (life == nullptr || request.begun_in_life == request.runner->lives()) return;
  Outlet& outlet = life->outlet;
  for (const auto& [name, state] : outlet.ledger.checkpoint().collections) {
    if (request.wish.collection.value_or(name) == name) {
      outlet.targets.start_resync(name, "it was asked for");
    }
  }
  request.begun_in_life = request.runner->lives();
  request.version = outlet.ledger.version();
}

}  // namespace leafcutter
