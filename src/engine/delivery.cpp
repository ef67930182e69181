#include "engine/delivery.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/budget.h"
#include "engine/batch_job.h"

namespace leafcutter {

Result<> DeliverySetup::load_parked_keys(Store& store, const SinkConfig& sink) {
  constexpr std::size_t keys_per_page = 5000;
  for (std::int64_t after = 0;;) {
    LC_ASSIGN(const auto keys, store.parked(sink.name, after, keys_per_page));
    if (keys.empty()) return {};
    for (const ParkedKey& key : keys) parked.add(key_hash(key.collection, key.id.view()));
    after = keys.back().number;
  }
}

Delivery::Lane::Lane(const Outflow& wiring, const SinkConfig& settings,
                     std::unique_ptr<Writer> made, const GiveUp& give_up)
    : writer(std::move(made)),
      writing(wiring.scheduler, wiring.patience, subject_of(settings), give_up) {}

Delivery::Delivery(const Outflow& wiring, const SinkConfig& settings, Sink& sink,
                   DeliverySetup setup, Book& book, const GiveUp& halt_sink,
                   CheckpointKeeper keeper)
    : wiring_(wiring),
      settings_(settings),
      setup_(std::move(setup)),
      round_keys_(setup_.writers * settings_.batch.documents),
      round_bytes_(
          std::min(MemoryBudget(wiring.config.memory / wiring.config.sinks.size()).round_bytes(),
                   setup_.writers * settings_.batch.bytes)),
      book_(book),
      queue_(settings_.deletes),
      saver_(wiring, settings_, std::move(keeper)),
      moved_at_(wiring.scheduler.now()) {
  for (std::size_t lane = 0; lane < setup_.writers; ++lane) {
    lanes_.emplace_back(wiring, settings, sink.writer(lane), halt_sink);
  }
}

void Delivery::pump(bool may_begin, bool flush) {
  const auto is_free = [](const Lane& lane) { return !lane.batch; };
  while (true) {
    if (round_ && unassigned_.empty() && std::ranges::all_of(lanes_, is_free)) finish_round();
    const bool has_work = !queue_.empty() || (setup_.commits_checkpoints && book_.has_changes());
    if (round_ || !may_begin || is_abandoned_ || !has_work || (!flush && is_lingering())) break;
    begin_round();
  }
  if (may_begin && !setup_.commits_checkpoints && book_.has_changes()) {
    saver_.add(book_.take_changes());
  }
  for (Lane& lane : lanes_) {
    if (!lane.batch && !unassigned_.empty()) {
      lane.batch = unassigned_.front();
      unassigned_.pop_front();
    }
    if (!is_abandoned_ && lane.batch && lane.writing.is_ready()) start_batch(lane);
  }
  if (!round_ && (queue_.empty() || may_begin)) moved_at_ = wiring_.scheduler.now();
  saver_.pump(flush);
}

void Delivery::abandon() {
  is_abandoned_ = true;
  queue_.clear();
  const auto has_failed = [](const Lane& lane) { return lane.batch && !lane.writing.is_busy(); };
  if (!unassigned_.empty() || std::ranges::any_of(lanes_, has_failed)) round_.reset();
  unassigned_.clear();
  if (round_) round_->content = nullptr;
}

bool Delivery::is_busy() const {
  return saver_.is_busy() ||
         std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.writing.is_busy(); });
}

bool Delivery::is_failing() const {
  return std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.writing.is_failing(); });
}

Instant Delivery::next_attempt() const {
  Instant latest;
  for (const Lane& lane : lanes_) latest = std::max(latest, lane.writing.next_attempt());
  return latest;
}

std::optional<Instant> Delivery::wake_time() const {
  if (round_ || !is_lingering()) return std::nullopt;
  return *queue_.oldest() + settings_.batch.linger;
}

bool Delivery::is_lingering() const {
  const std::optional<Instant> oldest = queue_.oldest();
  return oldest && wiring_.scheduler.now() < *oldest + settings_.batch.linger &&
         queue_.changes() < settings_.batch.documents &&
         queue_.bytes() < std::min(round_bytes_, settings_.batch.bytes);
}

void Delivery::flag_cures(std::span<Entry> entries) const {
  std::unordered_set<std::uint64_t> written_later;
  for (Entry& entry : entries | std::views::reverse) {
    if (!setup_.parked.may_hold(entry.hash)) continue;
    // Another writer may park a log's later change of the key before this one is written.
    const bool is_last = lanes_.size() == 1 || written_later.insert(entry.hash).second;
    // A later event does not make up for one that a log has missed; only a refresh is meant to.
    const bool is_refresh = entry.change == nullptr ||
                            (entry.change->event == nullptr && entry.change->occasion == nullptr);
    entry.may_be_parked = is_last && is_refresh;
  }
}

void Delivery::begin_round() {
  const bool is_log = settings_.role == Role::log;
  const auto content =
      std::make_shared<Round>(is_log ? queue_.take_in_order(round_keys_, round_bytes_)
                                     : queue_.take(round_keys_, round_bytes_));
  flag_cures(content->entries);
  round_ = {content, std::move(content->marks), content->completes_step};
  moved_at_ = wiring_.scheduler.now();
  // With one writer the round is within the limits, so it is one batch.
  const auto batches = cut_into_batches(content->entries, settings_.batch, lanes_.size());
  unassigned_.assign(batches.begin(), batches.end());
  if (setup_.commits_checkpoints) {
    for (const Mark& mark : round_->marks) book_.apply(mark);
    if (!book_.has_changes()) return;
    round_->committed = std::make_shared<const BookChanges>(book_.take_changes());
    if (unassigned_.empty()) unassigned_.emplace_back();
  }
}

void Delivery::start_batch(Lane& lane) {
  const bool commits = round_->committed && unassigned_.empty();
  const BatchJob job{.settings = settings_,
                     .writer = *lane.writer,
                     .store = wiring_.store,
                     .is_fenced = setup_.is_fenced,
                     .is_repeat = std::exchange(lane.has_tried, true),
                     .stamp = {book_.epoch(), round_->content->counter},
                     .checkpoint = commits ? &round_->committed->update : nullptr,
                     .now = wiring_.scheduler.wall_time()};
  lane.writing.start(
      [job, entries = *lane.batch, content = round_->content,
       checkpoint = round_->committed]() mutable -> Result<std::vector<std::uint64_t>> {
        LC_ASSIGN(const auto batch, prepare(job.settings, entries, job.stamp.epoch));
        content.reset();
        return job.run(*batch);
      },
      [this, &lane](const std::vector<std::uint64_t>& parked) {
        for (const std::uint64_t hash : parked) note_parked(hash);
        lane.batch.reset();
        lane.has_tried = false;
      });
}

void Delivery::finish_round() {
  if (round_->committed) saver_.add(*round_->committed);
  if (!setup_.commits_checkpoints) {
    for (const Mark& mark : round_->marks) book_.apply(mark);
  }
  durable_step_ = std::max(durable_step_, round_->completes_step);
  round_.reset();
}

}  // namespace leafcutter
