#include "engine/regrouper.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_wait = 1s;
// So that a sink which only just keeps up does not come and go with every burst.
constexpr Duration probation = 2s;

bool is_idle(const Outlet* outlet) { return outlet->delivery.is_idle(); }

}  // namespace

Regrouper::Regrouper(const Wiring& wiring, Convoys& convoys, const Feed& feed,
                     bool waits_for_the_slow)
    : wiring_(wiring),
      convoys_(convoys),
      feed_(feed),
      waits_for_the_slow_(waits_for_the_slow),
      records_(convoys.size()),
      last_pump_(wiring.scheduler.now()) {}

std::vector<const Outlet*> Regrouper::pump() {
  const Instant now = wiring_.scheduler.now();
  const Duration elapsed = now - std::exchange(last_pump_, now);
  std::vector<const Outlet*> leaving;
  for (std::size_t at = 0; at < convoys_.size(); ++at) {
    const Convoy& convoy = convoys_[at];
    Record& record = records_[at];
    if (convoy.size() == 0 || !feed_.is_in_step(convoy)) record.in_step_since = now;
    if (const Outlet* outlet = find_hindrance(convoy, record, elapsed)) {
      leaving.push_back(outlet);
      record.held_back = {};
    }
  }
  if (leaving.empty()) join_one_pair();
  return leaving;
}

bool Regrouper::is_stuck(const Outlet& outlet) const {
  const Duration waited = outlet.delivery.waited();
  return waits_for_the_slow_ ? waited > 10 * longest_wait
                             : waited > 2 * longest_wait || outlet.delivery.is_failing();
}

const Outlet* Regrouper::find_hindrance(const Convoy& convoy, Record& record,
                                        Duration elapsed) const {
  const std::vector<Outlet*>& outlets = convoy.outlets();
  // The copy is refused before the stream is, so a sink that is down can leave unnoticed.
  const MemoryBudget& budget = convoy.budget;
  const bool is_tight = outlets.size() > 1 && !budget.admits_copy();
  if (is_tight) {
    const auto stuck = [this](const Outlet* outlet) { return is_stuck(*outlet); };
    const auto first = std::ranges::find_if(outlets, stuck);
    if (first != outlets.end() && !std::ranges::all_of(outlets, stuck)) return *first;
  }
  if (waits_for_the_slow_) return nullptr;

  // Unless it is the source that is slow, to answer lookups.
  const bool is_filling =
      is_tight && (convoy.sequencer.waiting_bytes() < budget.held() / 2 ||
                   (!budget.admits_lookup() && !std::ranges::all_of(outlets, is_idle)));
  const auto is_idle_with_a_copy = [](const Outlet* outlet) {
    return is_idle(outlet) && !outlet->ledger.to_copy().empty();
  };
  if (is_filling && !convoy.has_room() && !convoy.copier.is_reading() &&
      std::ranges::any_of(outlets, is_idle)) {
    record.held_back += elapsed;
  } else if (is_filling && std::ranges::any_of(outlets, is_idle_with_a_copy)) {
    // A copy can wait longer, and to part costs the source a second scan.
    record.held_back += (elapsed + 3ms) / 8;
  } else {
    record.held_back = std::max(record.held_back - (elapsed + 1ms) / 4, 0ms);
  }
  if (record.held_back < longest_wait || !is_filling) return nullptr;
  return std::ranges::min(outlets, {}, [](const Outlet* outlet) {
    return std::pair(outlet->delivery.durable_step(), is_idle(outlet));
  });
}

bool Regrouper::is_settled(std::size_t convoy) const {
  const Convoy& each = convoys_[convoy];
  return each.size() > 0 && each.has_room() &&
         wiring_.scheduler.now() - records_[convoy].in_step_since >= probation &&
         std::ranges::none_of(each.outlets(), [this](const Outlet* outlet) {
           return outlet->ledger.has_work() || is_stuck(*outlet);
         });
}

void Regrouper::join_one_pair() {
  for (std::size_t from = 0; from < convoys_.size(); ++from) {
    Convoy& guest = convoys_[from];
    // With nothing of its own on the way, all that it gets from now on is in one order.
    if (!is_settled(from) || !guest.sequencer.is_empty() ||
        !std::ranges::all_of(guest.outlets(), is_idle)) {
      continue;
    }
    for (std::size_t to = 0; to < convoys_.size(); ++to) {
      Convoy& host = convoys_[to];
      if (to == from || host.size() < guest.size() || !is_settled(to)) continue;
      while (guest.size() > 0) {
        Outlet& outlet = *guest.outlets().front();
        guest.remove(outlet);
        host.add(outlet);
        log::info("sink {}: caught up, and in step with sink {}", outlet.settings.name,
                  host.outlets().front()->settings.name);
      }
      return;
    }
  }
}

}  // namespace leafcutter
