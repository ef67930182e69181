#pragma once

#include <gmock/gmock.h>

#include "clients/sqlite.h"
#include "sinks/sqlite/sqlite_sink.h"
#include "unit/outcomes.h"
#include "unit/scratch_folder.h"

namespace leafcutter {

class SqliteSinkTest : public testing::Test {
 protected:
  using Rows = std::vector<std::string>;

  std::unique_ptr<Sink> connect() {
    auto made = make_sqlite_sink(config, {path});
    facts = must(made->connect(owner));
    return made;
  }

  /// As a new run does. Returns the sink of the run before.
  std::unique_ptr<Sink> start() {
    auto earlier = std::exchange(sink, connect());
    must(sink->begin_epoch(++epoch));
    must(sink->claim(route, {}));
    return earlier;
  }

  Write put(const std::string& json) {
    const bson::OwnedDocument& document = keep(bson::from_extended_json(json).value());
    return {.route = &route, .id = document["_id"], .document = document.view()};
  }

  Write remove(bson::Value id, int milliseconds = 0) {
    return {.route = &route, .id = id, .deleted_at = WallTime(Duration(milliseconds))};
  }

  const bson::OwnedDocument& keep(bson::OwnedDocument document) {
    return *documents.emplace_back(std::make_unique<bson::OwnedDocument>(std::move(document)));
  }

  Result<std::vector<Reject>> try_write(const std::vector<Write>& writes,
                                        const CheckpointUpdate* checkpoint = nullptr) {
    return sink->writer(0)->write({writes, {.epoch = epoch}, checkpoint});
  }

  void write(const std::vector<Write>& writes, const CheckpointUpdate* checkpoint = nullptr) {
    for (const Reject& reject : must(try_write(writes, checkpoint))) {
      ADD_FAILURE() << reject.error.text();
    }
  }

  std::vector<bson::OwnedValue> keys(std::size_t page_size = 100) {
    std::vector<bson::OwnedValue> ids;
    for (std::optional<std::string> from = ""; from;) {
      KeyPage page = must(sink->reader()->keys(route, *from, page_size, Listing::live));
      ids.insert(ids.end(), page.ids.begin(), page.ids.end());
      from = page.next;
    }
    return ids;
  }

  std::optional<std::string> fetch(bson::Value id) {
    return std::optional<std::string>(must(sink->reader()->fetch(route, {&id, 1})).documents.at(0));
  }

  /// A connection of the file's user.
  [[nodiscard]] sqlite::Database user() const {
    return must(sqlite::Database::open(path, sqlite::Role::sink, sqlite::Access::write, mebibyte));
  }

  void execute(const std::string& script) const { must(user().execute(script)); }

  /// The first column.
  [[nodiscard]] Rows query(const std::string& sql) const {
    return must(user().all(
        sql, {}, [](sqlite::Row row) { return row.is_null(0) ? "NULL" : row.string(0); }));
  }

  ScratchFolder folder;
  std::filesystem::path path = folder.path() / "copy.db";
  SinkConfig config{.name = "local"};
  Owner owner{.pipeline = "shop", .deployment = "rs0"};
  Route route{.source = {"shop", "users"}, .target = "users"};
  std::uint64_t epoch = 0;
  SinkFacts facts;
  std::unique_ptr<Sink> sink;
  std::vector<std::unique_ptr<bson::OwnedDocument>> documents;
};

}  // namespace leafcutter
