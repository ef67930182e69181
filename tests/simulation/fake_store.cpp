#include "simulation/fake_store.h"

#include <algorithm>
#include <utility>

namespace leafcutter::simulation {
namespace {

State::Place place_of(const ParkedKey& key) {
  return {key.sink, name_of(key.collection), key_of(key.id.view()), key.why == Parking::doubt};
}

}  // namespace

void Records::apply(const CheckpointUpdate& update) {
  if (update.replaces_all) values_.clear();
  for (const Record& record : update.records) values_[record.key] = record.value;
}

std::vector<Record> Records::list() const {
  std::vector<Record> records;
  records.reserve(values_.size());
  for (const auto& [key, value] : values_) records.push_back({key, value});
  return records;
}

void State::park(ParkedKey key) {
  ParkedKey& entry = parked[place_of(key)];
  key.number = entry.number == 0 ? ++last_number : entry.number;
  if (entry.why == Parking::conflict && key.why == Parking::conflict) {
    key.since = entry.since;
    key.due = entry.due;
  }
  log::debug("store: park {}/{} of {} for cause {}", key.collection.collection,
             key_of(key.id.view()), key.sink, std::to_underlying(key.why));
  entry = std::move(key);
}

void State::request(ResyncRequest request) {
  request.number = ++last_number;
  requests.push_back(std::move(request));
}

const ParkedKey* State::find(const Place& place) const {
  const auto found = parked.find(place);
  return found == parked.end() ? nullptr : &found->second;
}

template <class Work>
auto FakeStore::call(Work work) {
  using Value = decltype(work());
  return link_.call([&]() -> Result<Value> {
    if constexpr (std::is_void_v<Value>) {
      work();
      return {};
    } else {
      return work();
    }
  });
}

template <class Wanted, class Order>
std::vector<ParkedKey> FakeStore::select(const std::string& sink, Wanted wanted, Order order,
                                         std::size_t limit) const {
  std::vector<ParkedKey> keys;
  for (const auto& [place, key] : state_.parked) {
    if (key.sink == sink && wanted(key)) keys.push_back(key);
  }
  std::ranges::stable_sort(keys, {}, order);
  keys.resize(std::min(keys.size(), limit));
  return keys;
}

void FakeStore::guard(std::string_view bytes) const {
  if (bytes.contains(secret)) link_.world().fail("the secret reached the store");
}

Result<bool> FakeStore::try_lock() {
  return call([&] { return !std::exchange(state_.is_locked, true); });
}

Result<bool> FakeStore::is_locked() {
  return call([&] { return state_.is_locked; });
}

Result<std::uint64_t> FakeStore::raise_epoch(std::uint64_t at_least) {
  return call([&] { return state_.epoch = std::max(at_least, state_.epoch + 1); });
}

Result<std::vector<Record>> FakeStore::load(const std::string& sink) {
  return call([&] { return state_.checkpoints[sink].list(); });
}

Result<> FakeStore::save(const std::string& sink, const CheckpointUpdate& update) {
  return call([&] {
    for (const Record& record : update.records) guard(record.value);
    Records& records = state_.checkpoints[sink];
    records.apply(update);
    log::debug("store: save {} record(s) of {}", update.records.size(), sink);
    if (link_.world().flaw == Flaw::store_saves_position_read) {
      Checkpoint early = **decode_checkpoint(records.list());
      early.position.advance_to(link_.world().furthest_read);
      records.apply({{encode_head(early)}});
    }
  });
}

Result<> FakeStore::park(std::span<const ParkedKey> keys) {
  return call([&] {
    for (const ParkedKey& key : keys) {
      guard(key.reason);
      state_.park(key);
    }
  });
}

Result<> FakeStore::unpark(std::span<const ParkedKey> keys) {
  return call([&] {
    for (const ParkedKey& key : keys) {
      if (state_.parked.erase(place_of(key)) == 0) continue;
      log::debug("store: unpark {}/{} of {}", key.collection.collection, key_of(key.id.view()),
                 key.sink);
    }
  });
}

Result<> FakeStore::reschedule(std::span<const ParkedKey> keys) {
  return call([&] {
    for (const ParkedKey& key : keys) {
      const auto found = state_.parked.find(place_of(key));
      if (found != state_.parked.end()) found->second.due = key.due;
    }
  });
}

Result<> FakeStore::make_due(const std::string& sink, Parking why, WallTime due) {
  return call([&] {
    for (auto& [place, key] : state_.parked) {
      if (key.sink == sink && key.why == why) key.due = due;
    }
  });
}

Result<std::vector<ParkedKey>> FakeStore::due(const std::string& sink, WallTime now,
                                              std::size_t limit) {
  const auto is_due = [&](const ParkedKey& key) { return key.due && *key.due <= now; };
  return call([&] { return select(sink, is_due, &ParkedKey::due, limit); });
}

Result<std::vector<ParkedKey>> FakeStore::parked(const std::string& sink, std::int64_t after,
                                                 std::size_t limit) {
  const auto is_later = [&](const ParkedKey& key) { return key.number > after; };
  return call([&] { return select(sink, is_later, &ParkedKey::number, limit); });
}

Result<ParkedCounts> FakeStore::count_parked(const std::string& sink) {
  return call([&] {
    ParkedCounts counts;
    for (const auto& [place, key] : state_.parked) {
      if (key.sink != sink) continue;
      if (key.why == Parking::refused || key.why == Parking::conflict) ++counts.rejects;
      if (key.why == Parking::repair || (key.why == Parking::refused && key.due)) ++counts.pending;
    }
    return counts;
  });
}

Result<> FakeStore::request_resync(const ResyncRequest& request) {
  return call([&] { state_.request(request); });
}

Result<std::vector<ResyncRequest>> FakeStore::resync_requests() {
  return call([&] { return state_.requests; });
}

Result<> FakeStore::remove_resync_request(std::int64_t number) {
  return call([&] {
    std::erase_if(state_.requests,
                  [&](const ResyncRequest& each) { return each.number == number; });
  });
}

Result<> FakeStore::set_paused(const std::string& sink, bool paused) {
  return call([&] {
    state_.paused.erase(sink);
    if (paused) state_.paused.insert(sink);
  });
}

Result<std::set<std::string>> FakeStore::paused_sinks() {
  return call([&] { return state_.paused; });
}

}  // namespace leafcutter::simulation
