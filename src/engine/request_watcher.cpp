#include "engine/request_watcher.h"

#include <algorithm>

namespace leafcutter {

using namespace std::chrono_literals;

RequestWatcher::RequestWatcher(const Wiring& wiring, Outlets& outlets, const GiveUp& give_up)
    : wiring_(wiring),
      outlets_(outlets),
      polling_(wiring.scheduler, wiring.patience, "state store", give_up) {}

void RequestWatcher::pump() {
  if (!polling_.is_ready()) return;
  // The request of a halted sink stays in the store for the next run.
  std::erase_if(begun_,
                [](const Begun& each) { return each.outlet != nullptr && each.outlet->halted(); });
  const auto saved = std::ranges::find_if(begun_, [](const Begun& each) {
    return each.outlet == nullptr || each.outlet->delivery.saved_version() >= each.version;
  });
  Store& store = wiring_.store;
  if (saved != begun_.end()) {
    const std::int64_t number = saved->number;
    polling_.start([&store, number] { return store.remove_resync_request(number); },
                   [this, number] {
                     std::erase_if(begun_,
                                   [&](const Begun& each) { return each.number == number; });
                   });
  } else if (wiring_.scheduler.now() >= next_poll_) {
    polling_.start([&store] { return store.resync_requests(); },
                   [this](const std::vector<ResyncRequest>& requests) {
                     has_polled_ = true;
                     next_poll_ = wiring_.scheduler.now() + 500ms;
                     for (const ResyncRequest& request : requests) {
                       if (request.number > last_number_) begin(request);
                     }
                   });
  }
}

void RequestWatcher::begin(const ResyncRequest& request) {
  last_number_ = request.number;
  const auto outlet = std::ranges::find(outlets_, request.sink,
                                        [](const Outlet& each) { return each.settings.name; });
  if (outlet == outlets_.end()) return begun_.push_back({request.number, nullptr, 0});
  for (const auto& [name, state] : outlet->ledger.checkpoint().collections) {
    if (request.collection.value_or(name) == name) {
      outlet->targets.start_resync(name, "it was asked for");
    }
  }
  begun_.push_back({request.number, &*outlet, outlet->ledger.version()});
}

}  // namespace leafcutter
