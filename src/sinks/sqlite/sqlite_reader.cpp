#include "sinks/sqlite/sqlite_reader.h"

#include <fmt/format.h>

#include <deque>

#include "base/bytes.h"
#include "bson/json.h"
#include "bson/json_diff.h"
#include "sinks/sqlite/row_key.h"
#include "sinks/sqlite/table.h"

namespace leafcutter::sqlite {
namespace {

constexpr std::size_t cache_bytes = 2 * mebibyte;
constexpr std::size_t page_bytes = mebibyte;
constexpr std::size_t answer_bytes = 8 * mebibyte;

/// The rows that count as present.
struct LiveRows {
  std::string clause;  ///< FROM and WHERE.
  bson::KeyType bare;
};

Result<std::optional<LiveRows>> live_rows(Database& database, const Route& route,
                                          bool skips_marked) {
  LC_ASSIGN(const Table table, look_at(database, route.target));
  if (!table.exists) return std::nullopt;
  if (!table.has_our_shape) return misshapen(database, route.target);
  const bool hides_marked = skips_marked && table.has_deleted_at;
  return LiveRows{.clause = fmt::format("FROM {} WHERE {}", quote_name(route.target),
                                        hides_marked ? "deleted_at IS NULL" : "1"),
                  .bare = table.mark ? table.mark->key_type : bson::KeyType::none};
}

// A page's start is a letter for the type of the last key, and its bytes. SQLite sorts NULL before
// every text, and those before every blob.
std::string start_after(const Cell& key) {
  if (const auto* text = std::get_if<std::string_view>(&key)) return std::string("t").append(*text);
  if (const auto* blob = std::get_if<Blob>(&key)) return std::string("b").append(blob->bytes);
  return "n";
}

Result<> scan_keys(Database& database, const LiveRows& rows, std::string_view from,
                   const std::function<bool(Row)>& visit) {
  const auto select = [&](std::string_view bound) {
    return fmt::format("SELECT id {} {} ORDER BY id", rows.clause, bound);
  };
  if (from.empty()) return database.scan(select(""), {}, visit);
  if (from.front() == 'n') return database.scan(select("AND id >= ''"), {}, visit);
  const Cell last = from.front() == 'b' ? Cell(Blob{from.substr(1)}) : Cell(from.substr(1));
  return database.scan(select("AND id > ?"), {last}, visit);
}

}  // namespace

Result<> Reader::read(const std::function<Result<>(Database&)>& work) {
  const std::scoped_lock guard(mutex_);
  if (database_ && database_->has_moved()) database_.reset();
  if (!database_) {
    if (std::error_code error; !std::filesystem::exists(path_, error) && !error) return {};
    LC_ASSIGN(database_, Database::open(path_, Role::sink, Access::read, cache_bytes));
  }
  return database_->transaction(Access::read, [&]() -> Result<> {
    LC_TRY(database_->refresh_schema());
    return work(*database_);
  });
}

void Reader::close() {
  const std::scoped_lock guard(mutex_);
  database_.reset();
}

Result<KeyPage> Reader::keys(const Route& route, const std::string& from, std::size_t limit,
                             Listing listing) {
  KeyPage page;
  const auto list = [&](Database& database) -> Result<> {
    // Once deletes are no longer soft, marked rows must show, so that a resync removes them.
    const bool skips_marked = deletes_ == Deletes::soft && listing == Listing::live;
    LC_ASSIGN(const std::optional<LiveRows> rows, live_rows(database, route, skips_marked));
    if (!rows) return {};
    std::size_t bytes = 0;
    return scan_keys(database, *rows, from, [&](Row row) {
      const Cell key = row.cell(0);
      bson::OwnedValue id = id_of_row(key, rows->bare);
      // Any number of rows may have NULL, and one id reaches them all.
      if (!page.ids.empty() && page.ids.back() == id) return true;
      bytes += id.view().bytes.size();
      page.ids.push_back(std::move(id));
      if (page.ids.size() >= limit || bytes >= page_bytes) page.next = start_after(key);
      return !page.next;
    });
  };
  LC_TRY(read(list));
  return page;
}

Result<StoredDocuments> Reader::fetch(const Route& route, std::span<const bson::Value> ids) {
  const auto texts = std::make_shared<std::deque<std::string>>();
  StoredDocuments stored{.owner = texts};
  stored.documents.resize(ids.size());
  const auto load = [&](Database& database) -> Result<> {
    LC_ASSIGN(const std::optional<LiveRows> rows,
              live_rows(database, route, deletes_ == Deletes::soft));
    if (!rows) return {};
    const std::string select = fmt::format("SELECT doc {} AND id IS ?", rows->clause);
    std::string buffer;
    std::size_t bytes = 0;
    std::size_t answered = 0;
    const std::function<bool(Row)> keep = [&](Row row) {
      // A NULL or a blob is there, but equals no document.
      const bool is_text = std::holds_alternative<std::string_view>(row.cell(0));
      stored.documents[answered] = texts->emplace_back(is_text ? row.bytes(0) : "");
      bytes += texts->back().size();
      return false;
    };
    for (; answered < ids.size() && bytes < answer_bytes; ++answered) {
      const std::optional<Cell> key = row_of_id(ids[answered], rows->bare, buffer);
      if (key) LC_TRY(database.scan(select, {*key}, keep));
    }
    stored.documents.resize(answered);
    return {};
  };
  LC_TRY(read(load));
  return stored;
}

void Reader::render(bson::Document document, std::string& out) const {
  bson::append_plain_json(document.as_value(), out);
}

std::vector<std::string> Reader::differing_paths(std::string_view expected,
                                                 std::string_view stored) const {
  return bson::differing_json_paths(expected, stored);
}

}  // namespace leafcutter::sqlite
