#include "engine/batch_job.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "bson/extended_json.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

/// The entries that have something to write, after the rules.
struct Writes {
  std::string bytes;
  std::vector<Write> list;
  std::vector<std::size_t> entry_of;
};

void apply_rules(std::span<const Entry> entries, Writes& writes) {
  const auto is_rewritten = [](const Entry& entry) {
    return entry.document && !entry.binding->route.fields.changes_nothing();
  };
  std::size_t expected_bytes = 0;
  for (const Entry& entry : entries) expected_bytes += is_rewritten(entry) ? entry.bytes() : 0;
  writes.bytes.reserve(expected_bytes);
  for (const Entry& entry : entries) {
    if (is_rewritten(entry)) entry.binding->route.fields.apply(*entry.document, writes.bytes);
  }
  // Views only now, since hashing can grow the buffer and move it.
  std::string_view rest = writes.bytes;
  writes.list.reserve(entries.size());
  for (std::size_t at = 0; at < entries.size(); ++at) {
    const Entry& entry = entries[at];
    if (!entry.document && !entry.deleted_at && entry.redaction == nullptr) continue;
    std::optional<bson::Document> document = entry.document;
    if (is_rewritten(entry)) {
      document.emplace(rest.substr(0, bson::load<std::uint32_t>(&rest.front())));
      rest.remove_prefix(document->bytes().size());
    }
    writes.list.push_back({&entry.binding->route, entry.id, document, entry.deleted_at, entry.guess,
                           entry.redaction});
    writes.entry_of.push_back(at);
  }
}

/// Halves the batch until what does not fit stands alone. Says whether the checkpoint is committed.
Result<bool> write_isolating(Writer& writer, const Batch& batch, std::size_t offset,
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
  LC_TRY(write_isolating(writer, {batch.writes.first(half), batch.stamp}, offset, rejects));
  return write_isolating(writer, {batch.writes.subspan(half), batch.stamp}, offset + half, rejects);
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

Result<> park_doubts(const BatchJob& job) {
  std::vector<ParkedKey> doubts;
  doubts.reserve(job.entries.size());
  for (const Entry& entry : job.entries) doubts.push_back(key_of(job, entry, Parking::doubt));
  return job.store.park(doubts);
}

std::string describe(const ParkedKey& key) {
  return fmt::format("{} with _id {}: {}", key.collection.text(),
                     bson::to_extended_json(key.id.view()), key.reason);
}

/// `rejects` index the entries.
Result<std::vector<std::uint64_t>> settle_keys(const BatchJob& job,
                                               std::span<const Reject> rejects) {
  std::vector<ParkedKey> parked;
  std::vector<std::uint64_t> hashes;
  std::vector<bool> is_rejected(job.entries.size());
  for (const auto& [index, error] : rejects) {
    const Parking why = error.cause == Cause::conflict ? Parking::conflict : Parking::refused;
    parked.push_back(key_of(job, job.entries[index], why, error.text()));
    if (why == Parking::refused && job.settings.on_reject == OnReject::stop) {
      return halt("stopped at a document of " + describe(parked.back()),
                  "correct it and start again, or set on_reject: park");
    }
    hashes.push_back(job.entries[index].hash);
    is_rejected[index] = true;
  }
  if (!parked.empty()) {
    LC_TRY(job.store.park(parked));
    log::warning("sink {}: parked {} document(s), the first of {}", job.settings.name,
                 parked.size(), describe(parked.front()));
  }
  std::vector<ParkedKey> cured;
  for (std::size_t at = 0; at < job.entries.size(); ++at) {
    if (job.entries[at].may_be_parked && !is_rejected[at]) {
      cured.push_back(key_of(job, job.entries[at], Parking::refused));
    }
  }
  if (!cured.empty()) LC_TRY(job.store.unpark(cured));
  return hashes;
}

}  // namespace

Result<std::vector<std::uint64_t>> BatchJob::run() const {
  // The attempt that failed may also have failed to record its doubts.
  if (is_repeat && !is_fenced) LC_TRY(park_doubts(*this));
  Writes writes;
  apply_rules(entries, writes);

  // The store must be up to date before a checkpoint passes these keys.
  const bool involves_store = std::ranges::any_of(
      entries, [](const Entry& entry) { return entry.may_be_parked || entry.is_refused; });
  std::vector<Reject> rejects;
  Result<bool> committed = false;
  if (!writes.list.empty()) {
    committed = write_isolating(writer, {writes.list, stamp, involves_store ? nullptr : checkpoint},
                                0, rejects);
  }
  if (!committed) {
    if (!is_fenced && committed.error().remedy == Remedy::retry) LC_TRY(park_doubts(*this));
    return Failure(std::move(committed).error());
  }

  for (Reject& reject : rejects) reject.index = writes.entry_of[reject.index];
  for (std::size_t at = 0; at < entries.size(); ++at) {
    if (!entries[at].is_refused) continue;
    rejects.push_back({at, {Remedy::reject, "the source cannot apply where or pipeline to it"}});
  }
  LC_ASSIGN(auto parked, settle_keys(*this, rejects));
  if (checkpoint != nullptr && !*committed) LC_TRY(writer.write({{}, stamp, checkpoint}));
  return parked;
}

}  // namespace leafcutter
