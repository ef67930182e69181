#include "state/server_store.h"

#include <algorithm>
#include <limits>

#include "bson/builder.h"
#include "state/lease.h"
#include "state/parked_keys.h"

namespace leafcutter::server_state {
namespace {

// A commit holds up the lease's renewal and, in Redis, every other client.
constexpr std::size_t keys_per_commit = 1000;

using MaybeKey = std::optional<ParkedKey>;

std::string checkpoint_prefix(const std::string& sink) {
  return "checkpoint/" + key_part(sink) + '/';
}

Result<Entries> read_checkpoint(Draft& draft, const std::string& sink) {
  const std::string prefix = checkpoint_prefix(sink);
  return draft.table.scan(prefix, end_of(prefix), std::numeric_limits<std::int32_t>::max());
}

Result<std::vector<Record>> load_records(Draft& draft, const std::string& sink) {
  LC_ASSIGN(const Entries entries, read_checkpoint(draft, sink));
  std::uint64_t digest = 0;
  for (const auto& [key, value] : entries) digest += entry_hash(key, value);
  if (digest != draft.head.summary(sink).digest) return draft.damaged();
  std::vector<Record> records;
  for (const auto& [key, value] : entries) {
    const bson::Document fields = bson::Document::parse(value).value_or(bson::Document());
    records.emplace_back(std::string(fields["key"].as_binary()),
                         std::string(fields["value"].as_binary()));
  }
  return records;
}

Result<> save_records(Draft& draft, const std::string& sink, const CheckpointUpdate& update) {
  Entries saved;
  std::vector<std::string> keys;
  for (const Record& record : update.records) {
    keys.push_back(checkpoint_prefix(sink) + key_part(record.key));
    bson::Builder fields;
    fields.binary("key", record.key).binary("value", record.value);
    saved[keys.back()] = fields.finish().view().bytes();
  }
  LC_ASSIGN(const Entries replaced,
            update.replaces_all ? read_checkpoint(draft, sink) : draft.table.get(keys));
  std::uint64_t& digest = draft.head.sinks[sink].digest;
  for (const auto& [key, value] : replaced) {
    digest -= entry_hash(key, value);
    draft.erase(key);
  }
  for (auto& [key, value] : saved) {
    digest += entry_hash(key, value);
    draft.insert(key, std::move(value));
  }
  if (update.replaces_all) draft.make_last();
  return {};
}

class ServerStore final : public Store {
 public:
  ServerStore(std::unique_ptr<Table> table, Duration term)
      : editor_(std::move(table)), lease_(editor_, term) {}

  Result<bool> try_lock() override { return lease_.try_take(); }
  Result<bool> is_locked() override { return lease_.is_held_by_another(); }

  Result<std::uint64_t> raise_epoch(std::uint64_t at_least) override {
    return answer<std::uint64_t>([&](Draft& draft) {
      draft.make_last();
      return draft.head.epoch = std::max(at_least, draft.head.epoch + 1);
    });
  }

  Result<std::vector<Record>> load(const std::string& sink) override {
    return answer<std::vector<Record>>([&](Draft& draft) { return load_records(draft, sink); });
  }

  Result<> save(const std::string& sink, const CheckpointUpdate& update) override {
    return lease_.transact([&](Draft& draft) { return save_records(draft, sink, update); });
  }

  Result<> park(std::span<const ParkedKey> keys) override {
    return revise(keys, [](const ParkedKey& given, const MaybeKey& stored) {
      ParkedKey key = given;
      if (stored && stored->why == Parking::conflict && given.why == Parking::conflict) {
        key.since = stored->since;
        key.due = stored->due;
      }
      return key;
    });
  }

  Result<> unpark(std::span<const ParkedKey> keys) override {
    return revise(keys, [](const ParkedKey&, const MaybeKey&) { return std::nullopt; });
  }

  Result<> reschedule(std::span<const ParkedKey> keys) override {
    return revise(keys, [](const ParkedKey& given, MaybeKey stored) {
      if (stored) stored->due = given.due;
      return stored;
    });
  }

  Result<> make_due(const std::string& sink, Parking why, WallTime due) override {
    for (std::int64_t after = 0;;) {
      LC_ASSIGN(auto keys, parked(sink, after, keys_per_commit));
      if (keys.empty()) return {};
      after = keys.back().number;
      std::erase_if(keys, [&](const ParkedKey& key) { return key.why != why; });
      LC_TRY(revise(keys, [&](const ParkedKey&, MaybeKey stored) {
        if (stored && stored->why == why) stored->due = due;
        return stored;
      }));
    }
  }

  Result<std::vector<ParkedKey>> due(const std::string& sink, WallTime now,
                                     std::size_t limit) override {
    return answer<std::vector<ParkedKey>>(
        [&](Draft& draft) { return read_due(draft, sink, now, limit); });
  }

  Result<std::vector<ParkedKey>> parked(const std::string& sink, std::int64_t after,
                                        std::size_t limit) override {
    return answer<std::vector<ParkedKey>>(
        [&](Draft& draft) { return read_parked(draft, sink, after, limit); });
  }

  Result<ParkedCounts> count_parked(const std::string& sink) override {
    return answer<ParkedCounts>([&](Draft& draft) { return draft.head.summary(sink).parked; });
  }

  Result<> request_resync(const ResyncRequest& request) override {
    return change_head([&](Head& head) {
      head.requests.push_back({request.sink, request.collection, ++head.last_number});
    });
  }

  Result<std::vector<ResyncRequest>> resync_requests() override {
    return answer<std::vector<ResyncRequest>>([](Draft& draft) { return draft.head.requests; });
  }

  Result<> remove_resync_request(std::int64_t number) override {
    return change_head([&](Head& head) {
      std::erase_if(head.requests, [&](const ResyncRequest& one) { return one.number == number; });
    });
  }

  Result<> set_paused(const std::string& sink, bool paused) override {
    return change_head([&](Head& head) {
      head.paused.erase(sink);
      if (paused) head.paused.insert(sink);
    });
  }

  Result<std::set<std::string>> paused_sinks() override {
    return answer<std::set<std::string>>([](Draft& draft) { return draft.head.paused; });
  }

 private:
  template <class T, class Work>
  Result<T> answer(Work work) {
    T value{};
    LC_TRY(lease_.transact([&](Draft& draft) -> Result<> {
      LC_ASSIGN(value, Result<T>(work(draft)));
      return {};
    }));
    return value;
  }

  Result<> change_head(const std::function<void(Head&)>& change) {
    return lease_.transact([&](Draft& draft) -> Result<> {
      change(draft.head);
      draft.make_last();
      return {};
    });
  }

  Result<> revise(std::span<const ParkedKey> keys, const Revision& revision) {
    for (bool has_edited = false; !keys.empty();) {
      const auto page = keys.first(std::min(keys.size(), keys_per_commit));
      keys = keys.subspan(page.size());
      ParkingEdit edit(page, revision);
      const auto apply = [&](Draft& draft) -> Result<> {
        const std::int64_t edits_before = draft.head.parking_edits;
        LC_TRY(edit.apply(draft));
        has_edited = has_edited || draft.head.parking_edits != edits_before;
        // Those before the last commit last with it.
        if (has_edited && keys.empty()) draft.make_last();
        return {};
      };
      LC_TRY(lease_.transact(apply));
    }
    return {};
  }

  Editor editor_;
  Lease lease_;
};

}  // namespace

std::unique_ptr<Store> make_store(std::unique_ptr<Table> table, Duration term) {
  return std::make_unique<ServerStore>(std::move(table), term);
}

}  // namespace leafcutter::server_state
