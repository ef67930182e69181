#include "engine/sink_queue.h"

#include <algorithm>

#include "base/key_index.h"
#include "bson/identity.h"

namespace leafcutter {
namespace {

std::size_t size_of(const Change& change) {
  // What a message says besides the document.
  constexpr std::size_t envelope_bytes = 256;
  const bool has_document = change.action == Action::put && change.document;
  const std::size_t bytes = has_document ? change.document->bytes().size() : change.id.bytes.size();
  if (change.binding->role != Role::log) return bytes;
  if (change.event == nullptr) return bytes + envelope_bytes;
  return change.event->raw.bytes().size() + (change.is_looked_up ? bytes : 0) + envelope_bytes / 4;
}

/// How far a log has come when this change, of this parcel, is its last.
std::optional<Mark> mark_through(const Change& change, const Parcel& parcel) {
  if (change.event != nullptr)
    return Position{change.event->time, std::string(change.event->token)};
  if (!change.is_copied || !parcel.chunk_start) return std::nullopt;
  CopyMark mark = parcel.chunk_start->mark;
  mark.remaining[parcel.chunk_start->range].skip_through(change.id);
  mark.copied += &change - parcel.changes.data() + 1;
  return mark;
}

bool is_same_key(const Entry& entry, const Change& change) {
  return entry.hash == change.hash && bson::same_id(entry.id, change.id) &&
         entry.binding->route.source == change.binding->route.source;
}

void merge(Entry& entry, const Change& change, Deletes deletes) {
  entry.is_copied = entry.is_copied && change.is_copied;
  if (change.action == Action::put) {
    // The `_id` 5 may come back as 5.0, which a sink sees only if it compares.
    if (entry.id != change.id || change.guess == Guess::identical) entry.guess = Guess::identical;
    // A document goes with the binding that it came under, whose rules may be stricter.
    entry.binding = change.binding.get();
    entry.id = change.id;
    entry.document = change.document;
    entry.deleted_at.reset();
    entry.is_refused = false;
  } else if (change.action == Action::remove) {
    if (deletes == Deletes::hard) entry.document.reset();
    if (!entry.deleted_at) entry.deleted_at = change.time;
    entry.is_refused = false;
  } else if (change.action == Action::refuse) {
    entry.is_refused = true;
    entry.refusal = change.occasion;
  }
  if (change.redaction != nullptr) entry.redaction = change.redaction;
  if (entry.deleted_at && deletes == Deletes::hard) entry.redaction = nullptr;
}

}  // namespace

std::size_t Entry::bytes() const {
  if (change != nullptr) return size_of(*change);
  return document ? document->bytes().size() : id.bytes.size();
}

void SinkQueue::push(Parcel parcel, Instant now) {
  changes_ += parcel.changes.size();
  for (const Change& change : parcel.changes) bytes_ += size_of(change);
  waiting_.push_back({std::make_shared<const Parcel>(std::move(parcel)), now});
}

void SinkQueue::clear() {
  waiting_.clear();
  changes_ = bytes_ = 0;
}

void SinkQueue::drop_untouched() {
  for (; !waiting_.empty() && waiting_.back().next == 0; waiting_.pop_back()) {
    for (const Change& change : waiting_.back().parcel->changes) bytes_ -= size_of(change);
    changes_ -= waiting_.back().parcel->changes.size();
  }
}

std::optional<Instant> SinkQueue::oldest() const {
  for (const Waiting& waiting : waiting_) {
    if (!waiting.parcel->changes.empty()) return waiting.arrived;
  }
  return std::nullopt;
}

template <class Add>
void SinkQueue::fill(Round& round, Add add) {
  while (!waiting_.empty()) {
    Waiting& front = waiting_.front();
    const Parcel& parcel = *front.parcel;
    round.parcels.push_back(front.parcel);
    for (; front.next < parcel.changes.size() && add(parcel.changes[front.next]); ++front.next) {
      bytes_ -= size_of(parcel.changes[front.next]);
      --changes_;
      ++taken_;
    }
    if (front.next < parcel.changes.size()) break;
    round.marks.insert(round.marks.end(), parcel.marks.begin(), parcel.marks.end());
    round.completes_step = std::max(round.completes_step, parcel.completes_step);
    waiting_.pop_front();
  }
  round.counter = taken_;
}

Round SinkQueue::take(std::size_t most_keys, std::size_t most_bytes) {
  Round round;
  most_keys = std::min(most_keys, changes_);
  KeyIndex index(most_keys);
  round.entries.reserve(most_keys);
  std::size_t bytes = 0;

  const auto add = [&](const Change& change) {
    std::uint32_t& place = index.slot(
        change.hash, [&](std::uint32_t at) { return is_same_key(round.entries[at], change); });
    const std::size_t displaced = place == KeyIndex::absent ? 0 : round.entries[place].bytes();
    if (!round.entries.empty() && bytes - displaced + size_of(change) > most_bytes) return false;
    if (place == KeyIndex::absent) {
      if (round.entries.size() == most_keys) return false;
      place = static_cast<std::uint32_t>(round.entries.size());
      round.entries.push_back({.binding = change.binding.get(),
                               .id = change.id,
                               .hash = change.hash,
                               .guess = change.guess,
                               .is_copied = true});
    }
    merge(round.entries[place], change, deletes_);
    bytes += round.entries[place].bytes() - displaced;
    return true;
  };

  fill(round, add);

  const auto by_target = [](const Entry& left, const Entry& right) {
    return left.binding != right.binding &&
           left.binding->route.target < right.binding->route.target;
  };
  if (!std::ranges::is_sorted(round.entries, by_target)) {
    std::ranges::stable_sort(round.entries, by_target);
  }
  return round;
}

Round SinkQueue::take_in_order(std::size_t most_messages, std::size_t most_bytes) {
  Round round;
  round.entries.reserve(std::min(most_messages, changes_));
  std::size_t messages = 0;
  std::size_t bytes = 0;
  const Parcel* last_parcel = nullptr;
  std::uint64_t completed_before = 0;
  fill(round, [&](const Change& change) {
    messages += change.is_possible_move() ? 2 : 1;
    bytes += size_of(change);
    if (!round.entries.empty() && (messages > most_messages || bytes > most_bytes)) return false;
    if (change.is_possible_move()) ++taken_;
    round.entries.push_back({.binding = change.binding.get(),
                             .id = change.id,
                             .hash = change.hash,
                             .refusal = change.occasion,
                             .change = &change,
                             .counter = taken_ + 1,
                             .is_refused = change.action == Action::refuse});
    last_parcel = round.parcels.back().get();
    completed_before = round.completes_step;
    return true;
  });
  // Unless the last entry's step is complete, whose own marks reach further.
  if (last_parcel != nullptr && round.completes_step == completed_before) {
    if (auto mark = mark_through(*round.entries.back().change, *last_parcel)) {
      round.marks.push_back(*std::move(mark));
    }
  }
  return round;
}

std::vector<std::span<const Entry>> cut_into_batches(std::span<const Entry> entries,
                                                     const BatchLimits& limits,
                                                     std::size_t writers) {
  // Below this, a commit costs more than a second writer saves.
  constexpr std::size_t smallest_share = 250;
  const std::size_t most_keys = std::min(
      limits.documents, std::max(smallest_share, (entries.size() + writers - 1) / writers));
  std::vector<std::span<const Entry>> batches;
  while (!entries.empty()) {
    std::size_t count = 1;
    for (std::size_t bytes = entries.front().bytes(); count < std::min(most_keys, entries.size());
         ++count) {
      bytes += entries[count].bytes();
      if (bytes > limits.bytes) break;
    }
    batches.push_back(entries.first(count));
    entries = entries.subspan(count);
  }
  return batches;
}

}  // namespace leafcutter
