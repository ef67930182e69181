#include "engine/feed.h"

#include <algorithm>

#include "base/log.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr Duration turn_length = 1s;
/// What takes longer is a scan of the oplog, which the others should not wait for several times.
constexpr Duration longest_opening = 1500ms;

/// The second stream may overtake the lead by a batch, which is no reason to move that.
bool is_far_ahead(const Convoy& convoy, const Reader& lead) {
  return convoy.position().time.wall_time() - lead.position().time.wall_time() > 3s;
}

}  // namespace

Feed::Feed(const Wiring& wiring, Convoys& convoys, bool polls, HistoryLost history_lost,
           const GiveUp& give_up)
    : wiring_(wiring),
      convoys_(convoys),
      history_lost_(std::move(history_lost)),
      lead_(wiring, polls, give_up),
      second_(wiring, polls, give_up) {}

void Feed::pump() {
  if (is_stopped_) return;
  if (lead_.is_ready()) pump_lead();
  if (second_.is_ready()) pump_second();
}

void Feed::pump_lead() {
  const Convoy* front = nullptr;
  for (const Convoy& convoy : convoys_) {
    if (convoy.size() == 0) continue;
    if (front == nullptr || front->position().precedes(convoy.position())) front = &convoy;
  }
  if (front == nullptr) {
    if (lead_.is_open()) lead_.close();
    return;
  }
  if (!is_in_step(*front) || is_far_ahead(*front, lead_)) lead_.open_at(front->position().time);
  std::vector<const Convoy*> askers;
  for (const Convoy& convoy : convoys_) {
    if (convoy.size() > 0 && convoy.has_room() && is_in_step(convoy)) askers.push_back(&convoy);
  }
  if (!askers.empty()) read(lead_, std::move(askers));
}

void Feed::pump_second() {
  const Instant now = wiring_.scheduler.now();
  if (const Convoy* convoy = lead_.is_open() ? whose_turn() : nullptr) {
    second_is_needed_until_ = now + 2s;
    const Position& needed = convoy->position();
    if (!second_.leads_to(needed) || second_.position().time < needed.time)
      second_.open_at(needed.time);
    read(second_, {convoy});
  } else if (second_.is_open() && now >= second_is_needed_until_) {
    second_.close();
  }
}

bool Feed::needs_second(const Convoy& convoy) const {
  // The lead cannot be moved while the server scans a long oplog for it.
  return convoy.size() > 0 && (!is_in_step(convoy) || is_far_ahead(convoy, lead_));
}

/// A change of turns opens the stream again, which through a mongos can take a second. So a turn
/// grows with the time that this took, and outlasts a lack of room that is shorter.
bool Feed::keeps_turn(const Convoy& convoy, Instant now) {
  if (!needs_second(convoy)) return false;
  // A stream that was just opened may take some batches to come to anything new.
  if (turn_.began_at == convoy.position()) return convoy.has_room();
  if (!turn_.opening) turn_.opening = std::min(now - turn_.began, longest_opening);
  if (convoy.has_room()) turn_.full_since.reset();
  if (!convoy.has_room() && !turn_.full_since) turn_.full_since = now;
  const Duration opening = *turn_.opening;
  return now < turn_.began + turn_length + 5 * opening &&
         (!turn_.full_since || now < *turn_.full_since + opening);
}

Convoy* Feed::whose_turn() {
  const Instant now = wiring_.scheduler.now();
  if (Convoy& current = convoys_[turn_.convoy]; keeps_turn(current, now)) {
    return current.has_room() ? &current : nullptr;
  }
  for (std::size_t ahead = 1; ahead <= convoys_.size(); ++ahead) {
    const std::size_t next = (turn_.convoy + ahead) % convoys_.size();
    Convoy& convoy = convoys_[next];
    if (!needs_second(convoy) || !convoy.has_room()) continue;
    turn_ = {next, now, convoy.position()};
    return &convoy;
  }
  return nullptr;
}

void Feed::read(Reader& reader, std::vector<const Convoy*> askers) {
  const auto aim_of = [](const Convoy* convoy) { return convoy->budget.reply_bytes(); };
  const std::size_t aim_bytes = aim_of(std::ranges::min(askers, {}, aim_of));
  reader.read(aim_bytes, [this, asked = std::move(askers)](
                             const Position& from, const std::shared_ptr<const EventBatch>& batch) {
    if (is_stopped_) return;
    if (!batch) return history_lost_(from.time);
    if (!std::exchange(has_read_, true)) log::info("following changes");
    for (Convoy& convoy : convoys_) {
      if (convoy.size() == 0 || convoy.position().precedes(from) ||
          batch->end.time < convoy.position().time) {
        continue;
      }
      if (convoy.has_room() || std::ranges::contains(asked, &convoy)) convoy.sequencer.admit(batch);
    }
  });
}

}  // namespace leafcutter
