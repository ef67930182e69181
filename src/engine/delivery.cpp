#include "engine/delivery.h"

#include <algorithm>

#include "engine/batch_job.h"

namespace leafcutter {

Delivery::Lane::Lane(const Wiring& wiring, std::size_t sink, std::size_t number,
                     const GiveUp& give_up)
    : writer(wiring.sinks[sink]->writer(number)),
      writing(wiring.scheduler, wiring.patience, subject_of(wiring.config.sinks[sink]), give_up) {}

Delivery::Delivery(const Wiring& wiring, std::size_t sink, DeliverySetup setup,
                   std::size_t round_bytes, Ledger& ledger, const GiveUp& halt_sink,
                   const GiveUp& halt_all)
    : wiring_(wiring),
      settings_(wiring.config.sinks[sink]),
      setup_(std::move(setup)),
      round_keys_(setup_.writers * settings_.batch.documents),
      round_bytes_(std::min(round_bytes, setup_.writers * settings_.batch.bytes)),
      ledger_(ledger),
      queue_(settings_.deletes),
      saver_(wiring, settings_, halt_all) {
  for (std::size_t lane = 0; lane < setup_.writers; ++lane) {
    lanes_.emplace_back(wiring, sink, lane, halt_sink);
  }
}

void Delivery::pump(bool may_begin, bool flush) {
  const auto is_free = [](const Lane& lane) { return !lane.batch; };
  while (true) {
    if (round_ && unassigned_.empty() && std::ranges::all_of(lanes_, is_free)) finish_round();
    const bool has_work = !queue_.empty() || (setup_.commits_checkpoints && ledger_.has_changes());
    if (round_ || !may_begin || !has_work || (!flush && is_lingering())) break;
    begin_round();
  }
  if (may_begin && !setup_.commits_checkpoints && ledger_.has_changes()) {
    saver_.add(ledger_.take_changes());
  }
  for (Lane& lane : lanes_) {
    if (!lane.batch && !unassigned_.empty()) {
      lane.batch = unassigned_.front();
      unassigned_.pop_front();
    }
    if (round_ && lane.batch && lane.writing.is_ready()) start_batch(lane);
  }
  saver_.pump(flush);
}

void Delivery::abandon() {
  queue_.clear();
  unassigned_.clear();
  round_.reset();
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

void Delivery::begin_round() {
  round_ = std::make_shared<OpenRound>(queue_.take(round_keys_, round_bytes_));
  for (Entry& entry : round_->content.entries) {
    entry.may_be_parked = setup_.parked.may_hold(entry.hash);
  }
  const auto batches = cut_into_batches(round_->content.entries, settings_.batch, lanes_.size());
  unassigned_.assign(batches.begin(), batches.end());
  if (setup_.commits_checkpoints) {
    for (const Mark& mark : round_->content.marks) ledger_.apply(mark);
    if (!ledger_.has_changes()) return;
    round_->committed = ledger_.take_changes();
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
                     .entries = *lane.batch,
                     .stamp = {ledger_.checkpoint().epoch, round_->content.counter},
                     .checkpoint = commits ? &round_->committed->update : nullptr,
                     .now = wiring_.scheduler.wall_time()};
  lane.writing.start([job, round = round_, writer = lane.writer] { return job.run(); },
                     [this, &lane](const std::vector<std::uint64_t>& parked) {
                       for (const std::uint64_t hash : parked) note_parked(hash);
                       lane.batch.reset();
                       lane.has_tried = false;
                     });
}

void Delivery::finish_round() {
  if (round_->committed) saver_.add(*std::move(round_->committed));
  if (!setup_.commits_checkpoints) {
    for (const Mark& mark : round_->content.marks) ledger_.apply(mark);
  }
  durable_step_ = std::max(durable_step_, round_->content.completes_step);
  round_.reset();
}

}  // namespace leafcutter
