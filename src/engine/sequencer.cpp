#include "engine/sequencer.h"

#include <algorithm>

namespace leafcutter {
namespace {

using Owners = std::vector<std::shared_ptr<const void>>;

std::shared_ptr<const void> bundle(Owners owners, MemoryBudget::Charge charge) {
  owners.push_back(std::move(charge));
  return std::make_shared<const Owners>(std::move(owners));
}

}  // namespace

Sequencer::Sequencer(const Wiring& wiring, Outlets& outlets, const MemoryBudget& budget,
                     bool source_is_sharded, const GiveUp& give_up)
    : wiring_(wiring),
      outlets_(outlets),
      budget_(budget),
      source_is_sharded_(source_is_sharded),
      looking_up_(wiring.scheduler, wiring.patience, source_subject, give_up),
      sizer_(budget.reply_bytes()),
      fresh_(budget.reply_bytes()) {
  position_ = outlets.front().ledger.checkpoint().position;
  for (const Outlet& outlet : outlets) {
    const Position& saved = outlet.ledger.checkpoint().position;
    floor_ = std::max(floor_, saved.time);
    // Among sinks at one time, some may be further than others.
    if (saved.time <= position_.time && saved != position_) position_ = {saved.time};
  }
  // Without a token the events of that time come again, and half of them would leave old versions.
  if (position_.token.empty()) position_.settled = false;
}

void Sequencer::admit(EventBatch batch) {
  Step step{.owners = std::move(batch.buffers.owners), .bytes = batch.buffers.bytes};
  step.changes.reserve(batch.events.size() * outlets_.size());
  for (const Event& event : batch.events) {
    for (Outlet& outlet : outlets_) outlet.route(event, source_is_sharded_, step.changes);
  }
  const Position before = position_;
  position_.advance_to(batch.end);
  floor_ = std::max(floor_, position_.time);
  if (batch.events.empty() && position_ == before) return;
  for (const Outlet& outlet : outlets_) step.marks.emplace_back(outlet.index, position_);
  admit(std::move(step));
}

std::uint64_t Sequencer::admit(Step step) {
  // What even a step without changes costs, so that idle batches behind a dead sink are bounded
  // too.
  constexpr std::size_t step_bytes = kibibyte;
  ++last_step_;
  for (const Change& change : step.changes) {
    if (!change.is_copied) touched_.touch(change.hash, last_step_);
  }
  auto charge = budget_.charge(step_bytes + step.bytes + step.changes.capacity() * sizeof(Change));
  auto owner = bundle(std::move(step.owners), std::move(charge));
  waiting_.push_back({std::move(step), std::move(owner), last_step_, floor_});
  return last_step_;
}

void Sequencer::pump() {
  const auto is_idle = [](const Outlet& outlet) { return outlet.delivery.is_idle(); };
  while (!waiting_.empty() && looking_up_.is_ready()) {
    Waiting& front = waiting_.front();
    const auto rest = std::span(front.step.changes).subspan(front.next);
    if (!std::exchange(front.is_sifted, true)) skip_what_is_fresh(rest);
    if (std::ranges::none_of(rest, &Change::needs_lookup)) {
      hand_over(rest.size(), std::shared_ptr(front.owner));
    } else if (budget_.admits_lookup() || std::ranges::all_of(outlets_, is_idle)) {
      // With idle sinks, all the memory is held here, and only a lookup can free it.
      start_lookups(LookupPlan(rest, sizer_.count()));
    } else {
      return;
    }
  }
}

void Sequencer::skip_what_is_fresh(std::span<Change> changes) {
  for (Change& change : changes) {
    if (!change.needs_lookup()) {
      fresh_.forget(change);
    } else if (fresh_.already_holds(change)) {
      change.action = Action::skip;
    }
  }
}

void Sequencer::start_lookups(LookupPlan plan) {
  const Waiting& front = waiting_.front();
  lookups_as_of_ = std::max({lookups_as_of_, front.floor, source_reached_});
  auto shared = std::make_shared<const LookupPlan>(std::move(plan));
  looking_up_.start(
      [shared, &source = wiring_.source, floor = lookups_as_of_,
       most_bytes = 2 * budget_.reply_bytes(),
       ids = front.owner] { return shared->run(source, floor, most_bytes); },
      [this, shared](LookupPlan::Outcome outcome) { finish_lookups(*shared, std::move(outcome)); });
}

void Sequencer::finish_lookups(const LookupPlan& plan, LookupPlan::Outcome outcome) {
  sizer_.observe(outcome.buffers.bytes, outcome.complete ? plan.keys() : outcome.found);
  source_reached_ = outcome.reached;
  if (!outcome.complete) return sizer_.halve(plan.keys());
  Waiting& front = waiting_.front();
  const auto rest = std::span(front.step.changes).subspan(front.next);
  for (const BindingRef& binding : plan.apply(outcome, rest)) {
    outlets_[binding->sink].targets.suspect(binding, true);
  }
  outcome.buffers.owners.push_back(front.owner);
  hand_over(plan.covered(),
            bundle(std::move(outcome.buffers.owners), budget_.charge(outcome.buffers.bytes)));
}

void Sequencer::hand_over(std::size_t count, const std::shared_ptr<const void>& owner) {
  Waiting& front = waiting_.front();
  std::vector<Parcel> parcels(outlets_.size());
  for (Change& change : std::span(front.step.changes).subspan(front.next, count)) {
    if (change.action == Action::skip) continue;
    if (change.is_looked_up && lookups_as_of_ > front.floor) {
      fresh_.remember(change, lookups_as_of_);
    } else {
      fresh_.forget(change);
    }
    Parcel& parcel = parcels[change.binding->sink];
    if (parcel.changes.empty()) parcel.changes.reserve(count / outlets_.size());
    parcel.changes.push_back(std::move(change));
  }
  front.next += count;
  if (front.next == front.step.changes.size()) {
    for (auto& [sink, mark] : front.step.marks) parcels[sink].marks.push_back(std::move(mark));
    for (Parcel& parcel : parcels) parcel.completes_step = front.number;
    waiting_.pop_front();
  }
  for (Outlet& outlet : outlets_) {
    Parcel& parcel = parcels[outlet.index];
    if (outlet.halted()) continue;
    parcel.owner = parcel.changes.empty() ? budget_.charge(kibibyte) : owner;
    outlet.delivery.accept(std::move(parcel));
  }
}

}  // namespace leafcutter
