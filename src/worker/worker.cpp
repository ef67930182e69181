#include "worker/worker.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

Result<std::vector<Member::Orders>> read_orders(const Wiring& wiring) {
  LC_ASSIGN(const auto paused, wiring.store.paused_sinks());
  std::vector<Member::Orders> orders;
  for (const SinkConfig& sink : wiring.config.sinks) {
    LC_ASSIGN(Requests requests, Requests::load(wiring.store, sink));
    orders.push_back({paused.contains(sink.name), std::move(requests)});
  }
  return orders;
}

}  // namespace

Result<Start> start_up(const Wiring& wiring, const Persistence& persist, bool once) {
  Start start;
  LC_ASSIGN(start.catalog, persist(source_subject, [&] { return read_catalog(wiring, nullptr); }));
  LC_TRY(check_first_catalog(wiring.config, start.catalog, once));
  LC_ASSIGN(start.orders, persist(store_subject, [&] { return read_orders(wiring); }));
  if (once) {
    LC_ASSIGN(start.until,
              persist(source_subject, [&] { return wiring.topics.ends(start.catalog.listed); }));
  }
  for (std::size_t sink = 0; sink < wiring.config.sinks.size(); ++sink) {
    LC_ASSIGN(auto group, wiring.open_group(sink));
    start.groups.push_back(std::move(group));
  }
  return start;
}

Worker::Worker(const Wiring& wiring, Start start)
    : wiring_(wiring),
      listing_(wiring.scheduler, wiring.patience, source_subject,
               [this](Error error) { failure_ = std::move(error); }),
      polling_(wiring.scheduler, wiring.patience, store_subject,
               [this](Error error) { failure_ = std::move(error); }),
      next_listing_(wiring.scheduler.now() + 2s) {
  for (std::size_t sink = 0; sink < wiring.config.sinks.size(); ++sink) {
    members_.emplace_back(wiring, sink, std::move(start.groups[sink]), addresses_, start.until)
        .obey(std::move(start.orders[sink]));
  }
  if (std::ranges::all_of(start.catalog.taken, &std::vector<Topic>::empty)) {
    log::info("waiting for a topic to read");
  }
  adopt(std::move(start.catalog));
}

void Worker::adopt(Catalog catalog) {
  for (std::size_t sink = 0; sink < members_.size(); ++sink) {
    members_[sink].follow(catalog.taken[sink], catalog.marks_version);
  }
  for (const Error& absence : catalog.absences) {
    if (told_.insert(absence.message).second) log::warning("{}", absence.text());
  }
  for (const Error& refusal : catalog.refusals) {
    if (told_.insert(refusal.message).second) log::error("skipping a topic: {}", refusal.text());
  }
  catalog_ = std::make_shared<const Catalog>(std::move(catalog));
}

void Worker::poll() {
  const Instant now = wiring_.scheduler.now();
  if (listing_.is_ready() && now >= next_listing_) {
    listing_.start([this, earlier = catalog_] { return read_catalog(wiring_, earlier.get()); },
                   [this](Catalog catalog) {
                     next_listing_ = wiring_.scheduler.now() + 2s;
                     adopt(std::move(catalog));
                   });
  }
  if (polling_.is_ready() && now >= next_poll_) {
    polling_.start([this] { return read_orders(wiring_); },
                   [this](std::vector<Member::Orders> orders) {
                     next_poll_ = wiring_.scheduler.now() + 500ms;
                     for (std::size_t sink = 0; sink < members_.size(); ++sink) {
                       members_[sink].obey(std::move(orders[sink]));
                     }
                   });
  }
}

void Worker::pump() {
  if (outcome_) return;
  const auto is_through = [](const Member& member) { return member.is_done() || member.halted(); };
  if (failure_ || std::ranges::all_of(members_, is_through)) drain();
  if (!is_draining_) poll();
  for (Member& member : members_) member.pump();
  decide_outcome();
}

Instant Worker::wake_time() const {
  // Retries, polls and rebalances wait for a multiple of this.
  constexpr Duration tick{25};
  Instant earliest = wiring_.scheduler.now() + tick;
  for (const Member& member : members_) {
    earliest = std::min(earliest, member.wake_time().value_or(earliest));
  }
  return earliest;
}

void Worker::drain() {
  is_draining_ = true;
  for (Member& member : members_) member.stop();
}

bool Worker::has_halted_sink() const {
  return std::ranges::any_of(members_,
                             [](const Member& each) { return each.halted().has_value(); });
}

void Worker::decide_outcome() {
  std::optional<Error> first = failure_;
  for (const Member& member : members_) {
    const std::optional<Error>& halt = member.halted();
    if (!halt) continue;
    if (!first) first = halt;
    if (members_.size() > 1 && told_.insert(halt->message).second) {
      log::error("sink {} has stopped, and its offsets stay: {}", member.settings.name,
                 halt->text());
    }
  }
  if (!is_draining_ || !std::ranges::all_of(members_, &Member::is_at_rest)) return;
  outcome_ = first ? Result<>(Failure(*first)) : Result<>();
}

}  // namespace leafcutter::worker
