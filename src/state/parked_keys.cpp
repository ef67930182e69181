#include "state/parked_keys.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/identity.h"

namespace leafcutter::server_state {
namespace {

std::string prefix(const std::string& sink, std::string_view index) {
  return fmt::format("parked/{}/{}/", key_part(sink), index);
}

/// Sorts as the numbers do, negative ones too.
std::string sortable(std::int64_t number) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(number) ^ (std::uint64_t{1} << 63));
}

/// A cryptographic hash, since `_id`s are long, and are chosen by whoever writes to the source.
std::string place_of(const ParkedKey& key) {
  const std::string identity = (key.why == Parking::doubt ? 'd' : 'k') + key.collection.text() +
                               '\0' + bson::canonical_id(key.id.view());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(identity.c_str()), identity.size(), hash.data());
  return prefix(key.sink, "id") + hex({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

std::string number_key(const std::string& sink, std::int64_t number) {
  return prefix(sink, "number") + sortable(number);
}

std::string due_prefix(const std::string& sink, WallTime due) {
  return prefix(sink, "due") + sortable(due.time_since_epoch().count()) + '/';
}

std::vector<std::string> index_keys(const std::optional<ParkedKey>& key) {
  if (!key) return {};
  std::vector keys{number_key(key->sink, key->number)};
  if (key->due) keys.push_back(due_prefix(key->sink, *key->due) + sortable(key->number));
  return keys;
}

std::string encode(const ParkedKey& key) {
  bson::Builder fields;
  fields.binary("collection", key.collection.text()).value("id", key.id.view());
  fields.int32("why", static_cast<std::int32_t>(key.why)).binary("reason", key.reason);
  fields.date("since", key.since).int64("number", key.number);
  if (key.due) fields.date("due", *key.due);
  return std::string(fields.finish().view().bytes());
}

Result<ParkedKey> decode(Draft& draft, const std::string& sink, const Entries::value_type& entry) {
  const bson::Document fields = bson::Document::parse(entry.second).value_or(bson::Document());
  const auto time = [&](const char* name) { return WallTime(Duration(fields[name].as_integer())); };
  ParkedKey key{.sink = sink,
                .collection = Namespace::parse(fields["collection"].as_binary()),
                .id = bson::OwnedValue(fields["id"]),
                .why = static_cast<Parking>(fields["why"].as_integer()),
                .reason = std::string(fields["reason"].as_binary()),
                .since = time("since"),
                .due = fields["due"] ? std::optional(time("due")) : std::nullopt,
                .number = fields["number"].as_integer()};
  if (!key.id || place_of(key) != entry.first) return draft.damaged();
  return key;
}

void count(Head& head, const std::optional<ParkedKey>& key, int step) {
  if (!key) return;
  ParkedCounts& counts = head.sinks[key->sink].parked;
  const bool is_refused = key->why == Parking::refused;
  if (is_refused || key->why == Parking::conflict) counts.rejects += step;
  if (key->why == Parking::repair || (is_refused && key->due)) counts.pending += step;
}

void write(Draft& draft, const std::string& place, const std::optional<ParkedKey>& before,
           const std::optional<ParkedKey>& after) {
  const std::vector<std::string> old_keys = index_keys(before);
  const std::vector<std::string> new_keys = index_keys(after);
  for (const std::string& key : old_keys) {
    if (!std::ranges::contains(new_keys, key)) draft.erase(key);
  }
  for (const std::string& key : new_keys) {
    if (!std::ranges::contains(old_keys, key))
      draft.insert(key, place.substr(place.rfind('/') + 1));
  }
  if (!after) {
    draft.erase(place);
  } else if (before) {
    draft.replace(place, encode(*after));
  } else {
    draft.insert(place, encode(*after));
  }
  count(draft.head, before, -1);
  count(draft.head, after, 1);
  ++draft.head.parking_edits;
}

Result<std::vector<ParkedKey>> read_by_index(Draft& draft, const std::string& sink,
                                             const std::string& from, const std::string& before,
                                             std::size_t limit) {
  std::vector<ParkedKey> keys;
  if (limit == 0) return keys;
  const auto most = std::min<std::size_t>(limit, std::numeric_limits<std::int32_t>::max());
  LC_ASSIGN(const Entries index, draft.table.scan(from, before, static_cast<std::int32_t>(most)));
  if (index.empty()) return keys;
  std::vector<std::string> places;
  for (const auto& [key, hash] : index) places.push_back(prefix(sink, "id") + key_part(hash));
  LC_ASSIGN(const Entries stored, draft.table.get(places));
  for (const auto& [index_key, hash] : index) {
    const auto found = stored.find(places[keys.size()]);
    if (found == stored.end()) return draft.damaged();
    LC_ASSIGN(ParkedKey key, decode(draft, sink, *found));
    if (!std::ranges::contains(index_keys(key), index_key)) return draft.damaged();
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace

ParkingEdit::ParkingEdit(std::span<const ParkedKey> keys, Revision revision)
    : keys_(keys), revision_(std::move(revision)) {
  for (const ParkedKey& key : keys) places_.push_back(place_of(key));
}

Result<> ParkingEdit::apply(Draft& draft) {
  if (read_at_edit_ != draft.head.parking_edits) {
    LC_ASSIGN(stored_, draft.table.get(places_));
    read_at_edit_ = draft.head.parking_edits;
  }
  // A key may be given more than once.
  std::map<std::string_view, std::optional<ParkedKey>> current;
  for (std::size_t at = 0; at < keys_.size(); ++at) {
    const auto [slot, is_first] = current.try_emplace(places_[at]);
    std::optional<ParkedKey>& before = slot->second;
    if (const auto found = stored_.find(places_[at]); is_first && found != stored_.end()) {
      LC_ASSIGN(before, decode(draft, keys_[at].sink, *found));
    }
    std::optional<ParkedKey> after = revision_(keys_[at], before);
    if (after) after->number = before ? before->number : ++draft.head.last_number;
    if (before || after) write(draft, places_[at], before, after);
    before = std::move(after);
  }
  return {};
}

Result<std::vector<ParkedKey>> read_due(Draft& draft, const std::string& sink, WallTime now,
                                        std::size_t limit) {
  return read_by_index(draft, sink, prefix(sink, "due"), end_of(due_prefix(sink, now)), limit);
}

Result<std::vector<ParkedKey>> read_parked(Draft& draft, const std::string& sink,
                                           std::int64_t after, std::size_t limit) {
  return read_by_index(draft, sink, number_key(sink, after) + '/', end_of(prefix(sink, "number")),
                       limit);
}

}  // namespace leafcutter::server_state
