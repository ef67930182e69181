#include "engine/copier.h"

#include <algorithm>

#include "engine/lookup.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t parallel_reads = 3;
// More ranges than reads, so that uneven ones still end at about the same time.
constexpr std::size_t ranges_per_collection = 4 * parallel_reads;
constexpr std::size_t most_documents_per_chunk = 10'000;

}  // namespace

Copier::Copier(const Wiring& wiring, Sequencer& sequencer, const GiveUp& give_up)
    : wiring_(wiring),
      sequencer_(sequencer),
      budget_(sequencer.budget()),
      begun_(wiring.config.sinks.size()) {
  for (std::size_t slot = 0; slot < parallel_reads; ++slot) slots_.emplace_back(wiring, give_up);
}

void Copier::pump() {
  if (is_stopped_) return;
  for (const auto& copy : copies_) {
    std::erase_if(copy->members, [&](const Member& member) { return !is_current(member); });
  }
  std::erase_if(copies_, [](const auto& copy) {
    return copy->members.empty() ||
           std::ranges::none_of(copy->ranges, &std::optional<KeyRange>::has_value);
  });
  for (Slot& slot : slots_) {
    if (!slot.reading.is_ready()) continue;
    if (!slot.copy || slot.copy->members.empty()) assign(slot);
    if (!slot.copy || wiring_.scheduler.now() < slot.copy->paused_until) continue;
    if (!slot.copy->estimate) {
      start_plan(slot);
    } else if (budget_.admits_copy()) {
      start_chunk(slot);
    }
  }
  sequencer_.touched().set_recording(is_reading());
}

void Copier::forget(const Outlet& outlet) {
  begun_[outlet.index].clear();
  const auto leave = [&](Copy& copy) {
    std::erase_if(copy.members, [&](const Member& member) { return member.outlet == &outlet; });
  };
  for (const auto& copy : copies_) leave(*copy);
  for (const Slot& slot : slots_) {
    if (slot.copy) leave(*slot.copy);
  }
}

bool Copier::is_reading() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.reading.is_busy(); });
}

std::vector<KeyRange> Copier::Copy::remaining() const {
  std::vector<KeyRange> unfinished;
  for (const std::optional<KeyRange>& range : ranges) {
    if (range) unfinished.push_back(*range);
  }
  return unfinished;
}

std::optional<Progress> Copier::progress() const {
  if (copies_.empty()) return std::nullopt;
  const Copy& copy = *copies_.front();
  std::size_t collections = 1;
  for (const Outlet* outlet : sequencer_.outlets()) {
    collections = std::max(collections, outlet->ledger.to_copy().size());
  }
  return Progress{"copying " + copy.read.name.text(), copy.copied, copy.estimate.value_or(0),
                  collections - 1};
}

bool Copier::is_current(const Member& member) {
  const Outlet& outlet = *member.outlet;
  return !outlet.halted() &&
         outlet.ledger.generation(member.binding->route.source) == member.generation;
}

bool Copier::is_waiting(const Outlet& outlet, const Namespace& name) const {
  const auto begun = begun_[outlet.index].find(name);
  return !outlet.halted() && outlet.has_reached_its_start() &&
         outlet.ledger.to_copy().contains(name) &&
         (begun == begun_[outlet.index].end() || begun->second != outlet.ledger.generation(name));
}

std::shared_ptr<Copier::Copy> Copier::begin_copy() {
  for (const Outlet* first : sequencer_.outlets()) {
    const auto& names = first->ledger.to_copy();
    const auto name = std::ranges::find_if(
        names, [&](const Namespace& each) { return is_waiting(*first, each); });
    if (name == names.end()) continue;
    const CollectionState& wanted = first->ledger.state(*name);
    auto copy =
        std::make_shared<Copy>(Copy{.read = {.name = *name, .uuid = wanted.uuid},
                                    .ranges = {wanted.to_copy.begin(), wanted.to_copy.end()},
                                    .sizer = ReplySizer(budget_.reply_bytes()),
                                    .copied = wanted.copied});
    for (Outlet* outlet : sequencer_.outlets()) {
      if (!is_waiting(*outlet, *name)) continue;
      const CollectionState& state = outlet->ledger.state(*name);
      if (state.uuid != wanted.uuid || state.to_copy != wanted.to_copy) continue;
      const std::uint64_t generation = outlet->ledger.generation(*name);
      begun_[outlet->index][*name] = generation;
      copy->members.push_back({outlet, outlet->targets.find(*name), generation});
    }
    // Index bounds and stages do not go in one query, so under stages every key is looked up.
    copy->read.ids_only = std::ranges::none_of(
        copy->members, [](const Member& member) { return member.binding->route.stages.empty(); });
    return copies_.emplace_back(std::move(copy));
  }
  return nullptr;
}

void Copier::assign(Slot& slot) {
  const auto open = std::ranges::find_if(copies_, [](const auto& copy) {
    return copy->estimate && copy->assigned < copy->ranges.size();
  });
  slot.copy = open == copies_.end() ? begin_copy() : *open;
  if (slot.copy) slot.range = slot.copy->assigned++;
}

void Copier::start_plan(Slot& slot) {
  Read read = slot.copy->read;
  read.not_before = sequencer_.floor();
  const bool is_untouched = slot.copy->ranges.front() == KeyRange();
  slot.reading.start(
      [&source = wiring_.source, read, parts = is_untouched ? ranges_per_collection : 1] {
        return unless_replaced(source.plan(read, parts));
      },
      [this, copy = slot.copy, is_untouched](std::optional<CopyPlan> plan) {
        if (!plan) return pause(*copy);
        copy->estimate = plan->documents;
        if (is_untouched) copy->ranges.assign(plan->ranges.begin(), plan->ranges.end());
      });
}

void Copier::start_chunk(Slot& slot) {
  slot.copy->sizer.aim_at(budget_.reply_bytes());
  Read read = slot.copy->read;
  read.not_before = sequencer_.floor();
  slot.reading.start(
      [&source = wiring_.source, read, range = *slot.copy->ranges[slot.range],
       limit = std::min(slot.copy->sizer.count(), most_documents_per_chunk)] {
        return unless_replaced(source.scan(read, range, limit));
      },
      [this, &slot, began_after = sequencer_.last_step(),
       reserved = budget_.charge(budget_.reply_bytes())](std::optional<Documents> chunk) {
        if (!chunk) return pause(*slot.copy);
        if (!is_stopped_) admit_chunk(slot, *std::move(chunk), began_after);
      });
}

void Copier::admit_chunk(Slot& slot, Documents chunk, std::uint64_t began_after) {
  const std::shared_ptr<Copy> copy = slot.copy;
  const Namespace& name = copy->read.name;
  copy->sizer.observe(chunk.buffers.bytes, chunk.documents.size());
  ChunkStart start{{name, 0, copy->remaining(), copy->copied}};
  for (std::size_t at = 0; at < slot.range; ++at) start.range += copy->ranges[at] ? 1 : 0;
  copy->copied += std::ssize(chunk.documents);
  if (chunk.complete) {
    copy->ranges[slot.range].reset();
    slot.copy = nullptr;
  } else {
    copy->ranges[slot.range]->skip_through(chunk.documents.back()["_id"]);
  }
  const std::vector<KeyRange> remaining = copy->remaining();

  const WallTime now = wiring_.scheduler.wall_time();
  Step step{.owners = std::move(chunk.buffers.owners), .bytes = chunk.buffers.bytes};
  step.changes.reserve(chunk.documents.size() * copy->members.size());
  for (const Member& member : copy->members) {
    if (!is_current(member)) continue;
    const BindingRef& binding = member.binding;
    const CollectionState& state = member.outlet->ledger.state(name);
    const bool is_resync = !state.reason.empty();
    const auto occasion = std::make_shared<const Occasion>(state.label);
    step.owners.push_back(occasion);
    for (const bson::Document document : chunk.documents) {
      const bson::Value id = document["_id"];
      const std::uint64_t hash = key_hash(name, id);
      const bool is_touched = sequencer_.touched().touched_after(hash, began_after);
      step.changes.push_back(
          {.binding = binding,
           .id = id,
           .hash = hash,
           .document = document,
           .time = now,
           .occasion = occasion.get(),
           .action = is_touched || !binding->route.stages.empty() ? Action::look_up : Action::put,
           .guess = is_resync || is_touched ? Guess::identical : Guess::absent,
           .is_copied = true});
    }
    step.marks.emplace_back(binding->sink,
                            CopyMark{name, member.generation, remaining, copy->copied});
    start.mark.generation = member.generation;
    if (binding->role == Role::log) step.chunk_starts.emplace_back(binding->sink, start);
  }
  sequencer_.admit(std::move(step));
}

void Copier::pause(Copy& copy) {
  copy.paused_until = wiring_.scheduler.now() + 200ms;
  for (const Member& member : copy.members) {
    member.outlet->targets.suspect(member.binding, false);
  }
}

}  // namespace leafcutter
