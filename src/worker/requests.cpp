#include "worker/requests.h"

#include <algorithm>
#include <charconv>

namespace leafcutter::worker {
namespace {

constexpr const char* every_collection = "*";

/// No sink's name holds a colon.
std::string slot_of(const SinkConfig& sink) { return sink.name + ":resync"; }

}  // namespace

Result<Requests> Requests::load(Store& store, const SinkConfig& sink) {
  LC_ASSIGN(const std::vector<Record> records, store.load(slot_of(sink)));
  Requests requests;
  for (const auto& [key, value] : records) {
    std::from_chars(value.data(), value.data() + value.size(), requests.times_[key]);
  }
  return requests;
}

Result<> Requests::add(Store& store, const SinkConfig& sink,
                       const std::optional<Namespace>& collection, WallTime now) {
  LC_ASSIGN(const Requests earlier, load(store, sink));
  std::int64_t time = now.time_since_epoch().count();
  for (const auto& [key, other] : earlier.times_) time = std::max(time, other + 1);
  const std::string key = collection ? collection->text() : every_collection;
  return store.save(slot_of(sink), {.records = {{key, std::to_string(time)}}});
}

std::int64_t Requests::latest_for(const Namespace& collection) const {
  const auto time_of = [&](const std::string& key) {
    const auto found = times_.find(key);
    return found == times_.end() ? 0 : found->second;
  };
  return std::max(time_of(collection.text()), time_of(every_collection));
}

}  // namespace leafcutter::worker
