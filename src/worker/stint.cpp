#include "worker/stint.h"

#include <algorithm>

#include "engine/ledger.h"
#include "rules/redaction.h"
#include "worker/part_planner.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t keys_per_page = 2000;

/// What the channel's parts need together.
CollectionState work_of(const Channel& channel, const PartStates& states) {
  CollectionState sum;
  const auto add = [](auto& all, const auto& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  for (const Part& part : channel.parts()) {
    const CollectionState& work = states.at(part).work;
    if (work.is_whole()) continue;
    sum.reason = work.reason;
    sum.to_begin |= work.to_begin;
    sum.to_redact |= work.to_redact;
    if (work.to_sweep) sum.to_sweep.emplace();
    if (work.history == sum.history) continue;
    add(sum.history.renames, work.history.renames);
    add(sum.history.hashed, work.history.hashed);
    add(sum.history.newly_hashed, work.history.newly_hashed);
  }
  return sum;
}

Redactions redactions_of(const Channels& channels, const PartStates& states) {
  Redactions redactions;
  for (const auto& [topic, channel] : channels) {
    const CollectionState work = work_of(channel, states);
    if (!work.to_redact) continue;
    redactions[topic] = std::make_shared<const FieldRules>(
        make_redaction(channel.binding->route.rules, work.history));
  }
  return redactions;
}

}  // namespace

Stint::Stint(const Wiring& wiring, Group& group, StintStart start)
    : wiring_(wiring),
      brief_(std::move(start.brief)),
      settings_(wiring.config.sinks[brief_.sink]),
      sink_(std::move(start.sink)),
      channels_(std::move(start.channels)),
      first_ends_(std::move(start.ends)),
      budget_(wiring.config.memory / wiring.config.sinks.size()),
      book_(channels_, std::move(start.states), start.epoch),
      redactions_(redactions_of(channels_, book_.states())),
      intake_(wiring, settings_, channels_, book_.states(), redactions_, brief_.marks_version),
      refresher_(wiring, settings_, *sink_, channels_, intake_),
      delivery_(wiring, settings_, *sink_, std::move(start.delivery), book_, quitter(),
                {source_subject,
                 [&group, number = brief_.assignment](const CheckpointUpdate& update) {
                   return group.commit(number, to_bookmarks(update.records));
                 },
                 quitter()}),
      fetching_(wiring.scheduler, wiring.patience, subject_of(settings_), quitter()),
      polling_(wiring.scheduler, wiring.patience, store_subject, quitter()) {
  for (const auto& [topic, channel] : channels_) {
    if (work_of(channel, book_.states()).to_sweep) to_sweep_.push_back(&channel);
  }
  announce_resyncs();
}

GiveUp Stint::quitter() {
  return [this](Error error) {
    if (!failure_) failure_ = std::move(error);
    end();
  };
}

void Stint::announce_resyncs() {
  for (const auto& [topic, channel] : channels_) {
    const CollectionState work = work_of(channel, book_.states());
    if (!work.to_begin) continue;
    const auto occasion = std::make_shared<const Occasion>(
        label_of(book_.epoch(), channel.binding->route.share.parts.front()), work.reason);
    Parcel parcel{.owner = occasion, .marks = {BeginMark{channel.collection()}}};
    if (settings_.role == Role::log) {
      parcel.changes.push_back({.binding = channel.binding,
                                .time = wiring_.scheduler.wall_time(),
                                .occasion = occasion.get(),
                                .action = Action::notify});
    }
    admit(std::move(parcel));
  }
}

void Stint::admit(Parcel parcel) {
  if (has_ended_) return;
  parcel.completes_step = ++last_step_;
  delivery_.accept(std::move(parcel));
}

void Stint::pump(bool flush) {
  if (has_ended_) delivery_.wind_down();
  // One that is down would only keep the group waiting.
  if (has_ended_ && (failure_ || delivery_.is_failing())) delivery_.abandon();
  delivery_.pump(true, flush || has_ended_ || !budget_.admits_copy());
  if (has_ended_) return;
  if (to_sweep_.empty() && due_.empty()) poll_parked_keys();
  if (!fetching_.is_ready() || !budget_.admits_stream()) return;
  const Channel* unswept = next_to_sweep(flush);
  if (unswept == nullptr && due_.empty()) return read(flush ? 20ms : 100ms);
  if (std::exchange(is_reads_turn_, !is_reads_turn_)) return read(0ms);
  return unswept != nullptr ? sweep(*unswept) : revisit();
}

/// A sweep follows the records that were there at the start, as it follows a copy.
const Channel* Stint::next_to_sweep(bool is_urgent) const {
  if (to_sweep_.empty()) return nullptr;
  const Channel* next = to_sweep_.back();
  // Else it would empty the target while the capture is still filling the topic.
  if (!is_urgent && wiring_.scheduler.wall_time() - intake_.last_copy_at() < 15s &&
      work_of(*next, book_.states()).reason == remade_topic_reason) {
    return nullptr;
  }
  const auto is_replayed = [&](const Part& part) {
    return book_.states().at(part).offset >= first_ends_.at(part);
  };
  return std::ranges::all_of(next->parts(), is_replayed) ? next : nullptr;
}

void Stint::read(Duration wait) {
  fetching_.start([this, wait] { return intake_.read(budget_, wait); },
                  [this](std::vector<Parcel> parcels) {
                    for (Parcel& parcel : parcels) admit(std::move(parcel));
                  });
}

void Stint::sweep(const Channel& channel) {
  const auto found = redactions_.find(channel.topic.name);
  fetching_.start(
      [this, &channel, redaction = found == redactions_.end() ? nullptr : found->second] {
        return refresher_.sweep(channel, redaction, budget_);
      },
      [this](Parcel parcel) {
        if (!parcel.marks.empty()) to_sweep_.pop_back();
        if (parcel.owner) admit(std::move(parcel));
      });
}

void Stint::poll_parked_keys() {
  if (!polling_.is_ready() || has_concluded_ || delivery_.durable_step() < awaited_step_) return;
  has_concluded_ = is_last_poll_in_vain_;
  const bool begins_last_pass = concluding_since_ && !has_begun_last_pass_;
  if (has_concluded_ || (!concluding_since_ && wiring_.scheduler.now() < next_poll_)) return;
  polling_.start(
      [this, &store = wiring_.store, &sink = settings_.name, begins_last_pass,
       due_by = concluding_since_.value_or(
           wiring_.scheduler.wall_time())]() -> Result<std::vector<ParkedKey>> {
        if (begins_last_pass) {
          LC_TRY(store.make_due(sink, Parking::conflict, due_by));
          LC_TRY(store.make_due(sink, Parking::repair, due_by));
        }
        LC_ASSIGN(std::vector<ParkedKey> due, store.due(sink, due_by, keys_per_page));
        const auto stray = std::ranges::stable_partition(due, [&](const ParkedKey& key) {
          return takes(wiring_.config, settings_, key.collection);
        });
        if (!stray.empty()) LC_TRY(store.unpark(stray));
        due.erase(stray.begin(), stray.end());
        return due;
      },
      [this, begins_last_pass](std::vector<ParkedKey> due) {
        has_begun_last_pass_ |= begins_last_pass;
        is_last_poll_in_vain_ = has_begun_last_pass_;
        next_poll_ = wiring_.scheduler.now() + 500ms;
        due_ = std::move(due);
      });
}

void Stint::revisit() {
  const Namespace name = due_.back().collection;
  const auto is_of_it = [name](const ParkedKey& key) { return key.collection == name; };
  const auto channel = std::ranges::find(
      channels_, name, [](const auto& entry) { return entry.second.collection(); });
  if (channel == channels_.end()) {
    std::erase_if(due_, is_of_it);
    return;
  }
  std::vector<ParkedKey> keys;
  std::ranges::copy_if(due_, std::back_inserter(keys), is_of_it);
  fetching_.start([this, &chosen = channel->second,
                   asked = std::move(keys)] { return refresher_.revisit(chosen, asked, budget_); },
                  [this, is_of_it](std::optional<Refresher::Revisited> revisited) {
                    if (!revisited) return;
                    std::erase_if(due_, is_of_it);
                    if (revisited->hashes.empty()) return;
                    for (const std::uint64_t hash : revisited->hashes) delivery_.note_parked(hash);
                    for (Parcel& parcel : revisited->parcels) admit(std::move(parcel));
                    awaited_step_ = last_step_;
                    is_last_poll_in_vain_ = false;
                    next_poll_ = {};
                  });
}

void Stint::conclude() {
  if (!concluding_since_) concluding_since_ = wiring_.scheduler.wall_time();
}

bool Stint::is_busy() const {
  return fetching_.is_busy() || polling_.is_busy() || delivery_.is_busy();
}

bool Stint::has_met(const Requests& requests) const {
  return std::ranges::all_of(book_.states(), [&](const auto& entry) {
    return entry.second.request >=
           requests.latest_for(channels_.at(entry.first.topic).collection());
  });
}

bool Stint::is_caught_up_with(const Offsets& ends) const {
  return std::ranges::all_of(book_.states(), [&](const auto& entry) {
    const auto end = ends.find(entry.first);
    return entry.second.work.is_whole() &&
           (end == ends.end() || entry.second.offset >= end->second);
  });
}

}  // namespace leafcutter::worker
