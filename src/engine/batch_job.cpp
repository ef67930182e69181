#include "engine/batch_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "bson/extended_json.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

/// Halves the batch until what does not fit stands alone. Says whether the checkpoint is committed.
/// If it `stops`, nothing behind the first reject is written.
Result<bool> write_isolating(Writer& writer, const Batch& batch, std::size_t offset, bool stops,
                             std::vector<Reject>& rejects) {
  auto written = writer.write(batch);
  if (written) {
    for (Reject& reject : *written)
      rejects.push_back({offset + reject.index, std::move(reject.error)});
    return written->empty() && batch.checkpoint != nullptr;
  }
  if (written.error().remedy != Remedy::reject || batch.writes.empty())
    return Failure(written.error());
  if (batch.writes.size() == 1) {
    rejects.push_back({offset, std::move(written).error()});
    return false;
  }
  const std::size_t half = batch.writes.size() / 2;
  LC_TRY(write_isolating(writer, {batch.writes.first(half), batch.stamp}, offset, stops, rejects));
  if (stops && !rejects.empty()) return false;
  return write_isolating(writer, {batch.writes.subspan(half), batch.stamp}, offset + half, stops,
                         rejects);
}

ParkedKey key_of(const BatchJob& job, const Entry& entry, Parking why, std::string reason = {}) {
  return {.sink = job.settings.name,
          .collection = entry.binding->route.source,
          .id = bson::OwnedValue(entry.id),
          .why = why,
          .reason = std::move(reason),
          .since = job.now,
          .due = why == Parking::refused ? std::nullopt : std::optional(job.now + 1s)};
}

Result<> park_doubts(const BatchJob& job, std::span<const Entry> entries) {
  std::vector<ParkedKey> doubts;
  doubts.reserve(entries.size());
  for (const Entry& entry : entries) doubts.push_back(key_of(job, entry, Parking::doubt));
  return job.store.park(doubts);
}

std::string describe(const ParkedKey& key) {
  return fmt::format("{} with _id {}: {}", key.collection.text(),
                     bson::to_extended_json(key.id.view()), key.reason);
}

/// `rejects` index the entries.
Result<std::vector<std::uint64_t>> park_rejects(const BatchJob& job, std::span<const Entry> entries,
                                                std::span<const Reject> rejects) {
  std::vector<ParkedKey> parked;
  std::vector<std::uint64_t> hashes;
  for (const auto& [index, error] : rejects) {
    if (!entries[index].id) {
      return halt(fmt::format("the event about {} was refused: {}",
                              entries[index].binding->route.source.text(), error.text()),
                  "have the receiver accept drop, rename and resync events");
    }
    const Parking why = error.cause == Cause::conflict ? Parking::conflict : Parking::refused;
    parked.push_back(key_of(job, entries[index], why, error.text()));
    if (why == Parking::refused && job.settings.on_reject == OnReject::stop) {
      return halt("stopped at a document of " + describe(parked.back()),
                  job.settings.role == Role::log
                      ? "have the receiver accept it and start again, or set on_reject: park"
                      : "correct it and start again, or set on_reject: park");
    }
    hashes.push_back(entries[index].hash);
  }
  if (!parked.empty()) {
    LC_TRY(job.store.park(parked));
    log::warning("sink {}: parked {} document(s), the first of {}", job.settings.name,
                 parked.size(), describe(parked.front()));
  }
  return hashes;
}

/// The version that stays where a new one is refused must still lose what the rules exclude by
/// now, and be marked if the document was deleted since; that leaves nothing to park. `rejects`
/// index the writes.
Result<> amend_what_stays(const BatchJob& job, const PreparedBatch& batch,
                          std::vector<Reject>& rejects) {
  std::vector<Write> amendments;
  std::vector<std::size_t> places;
  for (const Reject& reject : rejects) {
    const Write& write = batch.writes[reject.index];
    const FieldRules* redaction = batch.entries[batch.entry_of[reject.index]].redaction;
    if (!write.document || (redaction == nullptr && !write.deleted_at)) continue;
    amendments.push_back({.route = write.route,
                          .id = write.id,
                          .deleted_at = write.deleted_at,
                          .redaction = redaction});
    places.push_back(reject.index);
  }
  if (amendments.empty()) return {};
  std::vector<Reject> refused_again;
  LC_TRY(write_isolating(job.writer, {amendments, job.stamp}, 0, false, refused_again));
  std::set<std::size_t> amended(places.begin(), places.end());
  for (const Reject& reject : refused_again) amended.erase(places[reject.index]);
  std::erase_if(rejects, [&](const Reject& reject) {
    return batch.writes[reject.index].deleted_at && amended.contains(reject.index);
  });
  return {};
}

/// `parked` are the hashes of those that this batch has parked.
Result<> unpark_cured(const BatchJob& job, std::span<const Entry> entries,
                      std::vector<std::uint64_t> parked) {
  std::ranges::sort(parked);
  std::vector<ParkedKey> cured;
  for (const Entry& entry : entries) {
    if (entry.may_be_parked && !std::ranges::binary_search(parked, entry.hash)) {
      cured.push_back(key_of(job, entry, Parking::refused));
    }
  }
  return cured.empty() ? Result<>() : job.store.unpark(cured);
}

}  // namespace

Result<std::vector<std::uint64_t>> BatchJob::run(const PreparedBatch& batch) const {
  const std::span<const Entry> entries = batch.entries;
  // The attempt that failed may also have failed to record its doubts.
  if (is_repeat && !is_fenced) LC_TRY(park_doubts(*this, entries));

  // The store must be up to date before a checkpoint passes these keys.
  LC_ASSIGN(auto parked, park_rejects(*this, entries, batch.refused));
  const bool is_log = settings.role == Role::log;
  const bool commits_later = !is_log && std::ranges::any_of(entries, &Entry::may_be_parked);

  std::vector<Reject> rejects;
  Result<bool> committed = false;
  if (!batch.writes.empty()) {
    committed = write_isolating(writer, {batch.writes, stamp, commits_later ? nullptr : checkpoint},
                                0, is_log && settings.on_reject == OnReject::stop, rejects);
  }
  if (committed) {
    committed = amend_what_stays(*this, batch, rejects).transform([&] { return *committed; });
  }
  if (!committed) {
    if (!is_fenced && committed.error().remedy == Remedy::retry) {
      LC_TRY(park_doubts(*this, entries));
    }
    return Failure(std::move(committed).error());
  }

  for (Reject& reject : rejects) reject.index = batch.entry_of[reject.index];
  LC_ASSIGN(const auto refused, park_rejects(*this, entries, rejects));
  parked.insert(parked.end(), refused.begin(), refused.end());
  // A log's writes may become durable only with the checkpoint.
  if (!is_log) LC_TRY(unpark_cured(*this, entries, parked));
  if (checkpoint != nullptr && !*committed) LC_TRY(writer.write({{}, stamp, checkpoint}));
  // If this fails the key is still due, which is better than to send the whole batch twice.
  if (is_log) std::ignore = unpark_cured(*this, entries, parked);
  return parked;
}

}  // namespace leafcutter
