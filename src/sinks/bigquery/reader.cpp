#include "sinks/bigquery/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "bson/builder.h"
#include "bson/json.h"
#include "bson/json_diff.h"
#include "clients/bigquery_query.h"
#include "sinks/bigquery/dataset.h"
#include "sinks/bigquery/row_encoder.h"
#include "warehouse/view.h"

namespace leafcutter::bigquery {
namespace {

/// BigQuery sorts on one machine, and each query is paid for.
constexpr std::size_t keys_per_query = 1'000'000;

using Documents = std::map<std::string, std::string, std::less<>>;

/// A query of keys that is partly read.
struct KeyCursor {
  Query query;
  std::string from;  ///< '>' and the last key that was given, since a key may be empty.
  Listing listing = Listing::live;
  std::size_t count = 0;
};

bson::OwnedValue id_of(const std::string& key, bson::KeyType bare) {
  if (auto id = bson::from_key(key, bare)) return *std::move(id);
  return bson::foreign_id(bson::Builder().text("", key).finish()[""]);
}

class Reader final : public TargetReader {
 public:
  explicit Reader(Service& service) : service_(service) {}

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override {
    LC_ASSIGN(const std::optional<bson::KeyType> bare, key_type(route));
    if (!bare) return KeyPage();
    KeyCursor cursor = cursor_at(route, from, listing);
    LC_ASSIGN(const std::vector<Row> rows, cursor.query.next_page(limit));
    KeyPage page;
    for (const Row& row : rows) page.ids.push_back(id_of(row.at(0), *bare));
    cursor.count += rows.size();
    if (cursor.query.is_at_end() && cursor.count < keys_per_query) return page;
    // A first page may be empty while the query runs, and must not be taken for a new beginning.
    page.next = cursor.from = rows.empty() ? (from.empty() ? "-" : from) : '>' + rows.back().at(0);
    const std::scoped_lock guard(mutex_);
    if (!cursor.query.is_at_end()) cursors_.insert_or_assign(route.target, std::move(cursor));
    return page;
  }

  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override {
    // Well within the size of a request.
    constexpr std::size_t most_key_bytes = mebibyte;
    LC_ASSIGN(const std::optional<bson::KeyType> bare, key_type(route));
    if (!bare) return StoredDocuments{.documents{ids.size()}};
    std::vector<std::string> keys;
    for (std::size_t bytes = 0; keys.size() < ids.size() && bytes < most_key_bytes;) {
      const bson::Value id = ids[keys.size()];
      append_key_text(id, *bare, keys.emplace_back());
      bytes += keys.back().size() + 16;
    }
    auto found = std::make_shared<std::optional<Documents>>();
    for (;; keys.resize((keys.size() + 1) / 2)) {
      LC_ASSIGN(*found, documents_of(route, keys));
      if (*found) break;
    }
    StoredDocuments stored{.owner = found};
    for (const std::string& key : keys) {
      const auto document = (*found)->find(key);
      stored.documents.emplace_back();
      if (document != (*found)->end()) stored.documents.back() = document->second;
    }
    return stored;
  }

  void render(bson::Document document, std::string& out) const override {
    out += bson::by_value(bson::to_plain_json(document.as_value()));
  }

  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override {
    return bson::differing_json_paths(expected, stored);
  }

 private:
  /// Nothing if there is no table.
  Result<std::optional<bson::KeyType>> key_type(const Route& route) {
    LC_ASSIGN(const auto table, Dataset(service_).table(warehouse::changes_of(route.target)));
    if (!table) return std::nullopt;
    return table->mark ? table->mark->keys : bson::KeyType::none;
  }

  /// The condition is on the changes themselves, so that BigQuery skips the blocks of other keys.
  [[nodiscard]] std::string latest_where(const Route& route, std::string_view condition) const {
    return warehouse::latest_state(fmt::format(
        "(SELECT * FROM {} WHERE {})",
        warehouse::table_path(service_.settings, warehouse::changes_of(route.target)), condition));
  }

  KeyCursor cursor_at(const Route& route, const std::string& from, Listing listing) {
    const std::scoped_lock guard(mutex_);
    auto open = cursors_.extract(route.target);
    if (open && open.mapped().from == from && open.mapped().listing == listing) {
      return std::move(open.mapped());
    }
    const bool goes_on = from.starts_with('>');
    const std::array after{Parameter{"after", std::string_view(from).substr(goes_on ? 1 : 0)}};
    const std::string sql =
        fmt::format("SELECT _id FROM ({}){} ORDER BY _id LIMIT {}",
                    latest_where(route, goes_on ? "_id > @after" : "TRUE"),
                    listing == Listing::live ? " WHERE deleted_at IS NULL" : "", keys_per_query);
    return {Query(service_, sql, std::span(after).first(goes_on ? 1 : 0)), from, listing};
  }

  /// Nothing if they take too much memory.
  Result<std::optional<Documents>> documents_of(const Route& route,
                                                std::span<const std::string> keys) {
    const auto [lowest, highest] = std::ranges::minmax_element(keys);
    const std::array parameters{Parameter{"lowest", *lowest}, Parameter{"highest", *highest},
                                Parameter{.name = "keys", .texts = keys}};
    const std::string sql = fmt::format(
        "SELECT _id, TO_JSON_STRING(_document) FROM ({}) WHERE deleted_at IS NULL",
        latest_where(route, "_id BETWEEN @lowest AND @highest AND _id IN UNNEST(@keys)"));
    Documents documents;
    std::size_t bytes = 0;
    for (Query query(service_, sql, parameters); !query.is_at_end();) {
      if (bytes > 16 * mebibyte && keys.size() > 1) return std::nullopt;
      LC_ASSIGN(const std::vector<Row> rows, query.next_page(keys.size()));
      for (const Row& row : rows) {
        bytes += row.at(1).size();
        documents[row.at(0)] = bson::by_value(row.at(1));
      }
    }
    return documents;
  }

  Service& service_;
  std::mutex mutex_;
  std::map<std::string, KeyCursor> cursors_;  ///< By target.
};

}  // namespace

std::unique_ptr<TargetReader> make_reader(Service& service) {
  return std::make_unique<Reader>(service);
}

}  // namespace leafcutter::bigquery
