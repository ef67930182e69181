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

Sequencer::Sequencer(const Wiring& wiring, Sequence& sequence, const MemoryBudget& budget,
                     const GiveUp& give_up)
    : wiring_(wiring),
      sequence_(sequence),
      budget_(budget),
      members_(wiring.config.sinks.size()),
      looking_up_(wiring.scheduler, wiring.patience, source_subject, give_up),
      sizer_(budget.reply_bytes()) {}

void Sequencer::add(Outlet& outlet) {
  members_[outlet.index] = {&outlet, last_step_};
  outlets_.push_back(&outlet);
  outlet.sequencer = this;
  sequence_.floor = std::max(sequence_.floor, outlet.ledger.checkpoint().position.time);
  // So that the newcomer too gets through last_step().
  admit(Step());
}

void Sequencer::remove(Outlet& outlet) {
  members_[outlet.index] = {};
  std::erase(outlets_, &outlet);
  outlet.sequencer = nullptr;
}

const Position& Sequencer::position() const {
  return (*std::ranges::min_element(outlets_, &Position::precedes, &Outlet::position))->position();
}

std::size_t Sequencer::waiting_bytes() const {
  std::size_t bytes = 0;
  for (const Waiting& waiting : waiting_) bytes += waiting.step.bytes;
  return bytes;
}

void Sequencer::admit(const std::shared_ptr<const EventBatch>& batch) {
  Step step{.owners = {batch},
            .bytes = batch->buffers.bytes + batch->events.capacity() * sizeof(Event)};
  step.changes.reserve(batch->events.size() * outlets_.size());
  for (const Event& event : batch->events) {
    for (Outlet* outlet : outlets_) outlet->route(event, step.changes);
  }
  for (Outlet* outlet : outlets_) {
    const Position before = outlet->position();
    outlet->advance_to(batch->end);
    if (outlet->position() != before) step.marks.emplace_back(outlet->index, outlet->position());
  }
  sequence_.floor = std::max(sequence_.floor, batch->end.time);
  if (!step.changes.empty() || !step.marks.empty()) admit(std::move(step));
}

std::uint64_t Sequencer::admit(Step step) {
  // What even a step without changes costs, so that idle batches behind a dead sink are bounded
  // too.
  constexpr std::size_t step_bytes = kibibyte;
  last_step_ = ++sequence_.last_step;
  for (const Change& change : step.changes) {
    if (!change.is_copied) touched_.touch(change.hash, last_step_);
  }
  step.bytes += step_bytes + step.changes.capacity() * sizeof(Change);
  auto owner = bundle(std::move(step.owners), budget_.charge(step.bytes));
  waiting_.push_back({std::move(step), std::move(owner), last_step_, sequence_.floor});
  return last_step_;
}

Outlet* Sequencer::recipient(std::size_t sink) const {
  const Member& member = members_[sink];
  return waiting_.front().number > member.after_step ? member.outlet : nullptr;
}

void Sequencer::pump() {
  const auto is_idle = [](const Outlet* outlet) { return outlet->delivery.is_idle(); };
  while (!waiting_.empty() && looking_up_.is_ready()) {
    Waiting& front = waiting_.front();
    const auto rest = std::span(front.step.changes).subspan(front.next);
    if (!std::exchange(front.is_sifted, true)) sift(rest);
    if (std::ranges::none_of(rest, &Change::needs_lookup)) {
      hand_over(rest.size(), {}, std::shared_ptr(front.owner));
    } else if (budget_.admits_lookup() || std::ranges::all_of(outlets_, is_idle)) {
      // With idle sinks, all the memory is held here, and only a lookup can free it.
      sizer_.aim_at(budget_.reply_bytes());
      start_lookups(LookupPlan(rest, sizer_.count()));
    } else {
      return;
    }
  }
}

void Sequencer::sift(std::span<Change> changes) {
  for (Change& change : changes) {
    if (recipient(change.binding->sink) == nullptr) change.action = Action::skip;
    if (change.binding->role != Role::mirror) continue;
    if (!change.needs_lookup()) {
      sequence_.fresh.forget(change);
    } else if (sequence_.fresh.already_holds(change)) {
      change.action = Action::skip;
    }
  }
}

void Sequencer::start_lookups(LookupPlan plan) {
  const Waiting& front = waiting_.front();
  const ClusterTime as_of = sequence_.lookups_as_of =
      std::max({sequence_.lookups_as_of, front.floor, sequence_.source_reached});
  auto shared = std::make_shared<const LookupPlan>(std::move(plan));
  looking_up_.start(
      [shared, &source = wiring_.source, as_of, most_bytes = 2 * budget_.reply_bytes(),
       ids = front.owner] { return shared->run(source, as_of, most_bytes); },
      [this, shared, as_of](LookupPlan::Outcome outcome) {
        finish_lookups(*shared, as_of, std::move(outcome));
      });
}

void Sequencer::finish_lookups(const LookupPlan& plan, ClusterTime as_of,
                               LookupPlan::Outcome outcome) {
  sizer_.observe(outcome.buffers.bytes, outcome.complete ? plan.keys() : outcome.found);
  sequence_.source_reached = outcome.reached;
  if (!outcome.complete) return sizer_.halve(plan.keys());
  Waiting& front = waiting_.front();
  const auto rest = std::span(front.step.changes).subspan(front.next);
  for (const BindingRef& binding : plan.apply(outcome, rest)) {
    if (Outlet* outlet = recipient(binding->sink)) outlet->targets.suspect(binding, true);
  }
  outcome.buffers.owners.push_back(front.owner);
  hand_over(plan.covered(), as_of,
            bundle(std::move(outcome.buffers.owners), budget_.charge(outcome.buffers.bytes)));
}

void Sequencer::hand_over(std::size_t count, ClusterTime as_of,
                          const std::shared_ptr<const void>& owner) {
  Waiting& front = waiting_.front();
  std::vector<Parcel> parcels(members_.size());
  for (Change& change : std::span(front.step.changes).subspan(front.next, count)) {
    if (change.action == Action::skip || recipient(change.binding->sink) == nullptr) continue;
    if (change.binding->role == Role::mirror) {
      // Only behind a backlog are there later events that the lookup has answered for.
      if (change.is_looked_up && change.action == Action::put &&
          (change.event == nullptr ? front.floor : change.event->time) < as_of) {
        sequence_.fresh.remember(change, as_of);
      } else {
        sequence_.fresh.forget(change);
      }
    }
    Parcel& parcel = parcels[change.binding->sink];
    if (parcel.changes.empty()) parcel.changes.reserve(count / outlets_.size());
    parcel.changes.push_back(std::move(change));
  }
  for (const auto& [sink, start] : front.step.chunk_starts) parcels[sink].chunk_start = start;
  front.next += count;
  const bool is_complete = front.next == front.step.changes.size();
  if (is_complete) {
    for (auto& [sink, mark] : front.step.marks) parcels[sink].marks.push_back(std::move(mark));
  }
  for (Outlet* outlet : outlets_) {
    if (recipient(outlet->index) == nullptr || outlet->halted()) continue;
    Parcel& parcel = parcels[outlet->index];
    parcel.completes_step = is_complete ? front.number : 0;
    parcel.owner = parcel.changes.empty() ? budget_.charge(kibibyte) : owner;
    outlet->delivery.accept(std::move(parcel));
  }
  if (is_complete) waiting_.pop_front();
}

}  // namespace leafcutter
