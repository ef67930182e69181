#include "sources/kafka/key_places.h"

#include "base/bytes.h"
#include "base/text.h"
#include "bson/identity.h"

namespace leafcutter {
namespace {

using sqlite::Blob;
using sqlite::Row;

constexpr std::size_t cache_bytes = 4 * mebibyte;
constexpr std::size_t most_page_bytes = mebibyte;

// `key` is the canonical id, and `id` the topic's own form of it where that is another. Nothing is
// ever committed, since nobody else reads the file.
constexpr const char* schema =
    "CREATE TABLE places (key BLOB PRIMARY KEY, id BLOB, part INTEGER, at INTEGER,"
    " is_live INTEGER, stamp BLOB) WITHOUT ROWID; BEGIN";

// A key moves when its topic gains partitions, and only stamps order two partitions.
constexpr std::string_view upsert =
    "INSERT INTO places VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET id = excluded.id,"
    " part = excluded.part, at = excluded.at, is_live = excluded.is_live, stamp = excluded.stamp"
    " WHERE part = excluded.part OR stamp <= excluded.stamp";

bson::Value value_of(std::string_view type_and_bytes) {
  return {static_cast<bson::Type>(type_and_bytes.front()), type_and_bytes.substr(1)};
}

}  // namespace

Result<KeyPlaces> KeyPlaces::create(const std::string& topic) {
  LC_ASSIGN(sqlite::Database database,
            sqlite::Database::open_scratch("the index of the keys of topic " + topic, cache_bytes));
  LC_TRY(database.execute(schema));
  return KeyPlaces(std::move(database));
}

Result<> KeyPlaces::add(std::span<const Message> messages, const LogConfig& log) {
  std::string exact;
  for (const Message& message : messages) {
    const std::optional<bson::OwnedValue> owned = formats::id_of_record(message.record, log);
    if (!owned) continue;
    const bson::Value id = owned->view();
    const std::string key = bson::canonical_id(id);
    exact.assign(1, static_cast<char>(id.type)).append(id.bytes);
    LC_TRY(database_.run(
        upsert, {Blob{key}, exact == key ? sqlite::Cell() : Blob{exact},
                 std::int64_t{message.part->number}, message.offset,
                 std::int64_t{message.record.value.has_value()}, Blob{message.record.stamp}}));
  }
  return {};
}

Result<std::vector<std::optional<Place>>> KeyPlaces::find(std::span<const bson::Value> ids) {
  std::vector<std::optional<Place>> places;
  places.reserve(ids.size());
  for (const bson::Value id : ids) {
    std::optional<Place>& place = places.emplace_back();
    const std::string key = bson::canonical_id(id);
    LC_TRY(database_.scan(
        "SELECT part, at, is_live FROM places WHERE key = ?", {Blob{key}}, [&](Row row) {
          place =
              Place{static_cast<std::int32_t>(row.integer(0)), row.integer(1), row.integer(2) != 0};
          return false;
        }));
  }
  return places;
}

Result<KeyPage> KeyPlaces::live_keys(const std::string& from, std::size_t limit) {
  KeyPage page;
  std::size_t bytes = 0;
  LC_TRY(
      database_.scan("SELECT coalesce(id, key), key FROM places"
                     " WHERE key >= coalesce(unhex(?), x'') AND is_live ORDER BY key",
                     {std::string_view(from)}, [&](Row row) {
                       if (page.ids.size() >= limit || bytes >= most_page_bytes) {
                         page.next = hex(row.bytes(1));
                         return false;
                       }
                       bytes += row.bytes(0).size();
                       page.ids.emplace_back(value_of(row.bytes(0)));
                       return true;
                     }));
  return page;
}

}  // namespace leafcutter
