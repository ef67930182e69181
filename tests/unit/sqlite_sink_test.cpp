#include <map>
#include <thread>

#include "bson/identity.h"
#include "bson/json.h"
#include "unit/random_bson.h"
#include "unit/sqlite_sink_fixture.h"

namespace leafcutter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using SqliteRows = SqliteSinkTest;

TEST_F(SqliteRows, RandomWritesOfOddDocumentsEndAsInAMap) {
  route.target = R"(odd "name"; {} --)";
  route.columns = {{"a", ColumnType::json}, {"b", ColumnType::number}, {"c.d", ColumnType::string}};
  bson::RandomBson random(5);
  std::map<std::string, std::string> model;
  for (int round = 0; round < 30; ++round) {
    if (round % 10 == 0) start();
    std::map<std::string, Write> latest;
    for (int draw = 0; draw < 50; ++draw) {
      const bson::OwnedDocument& document = keep(random.document_with_id(random.id().view()));
      const std::string id = bson::canonical_id(document["_id"]);
      if (random.below(3) == 0) {
        latest[id] = remove(document["_id"]);
        model.erase(id);
      } else {
        const Guess guess = random.pick({Guess::absent, Guess::different, Guess::identical});
        latest[id] = {&route, document["_id"], document.view(), std::nullopt, guess};
        model[id] = bson::to_plain_json(document.view().as_value());
      }
    }
    std::vector<Write> writes;
    writes.reserve(latest.size());
    for (const auto& [id, last] : latest) writes.push_back(last);
    write(writes);
  }
  std::map<std::string, std::string> copy;
  for (const auto& id : keys(7)) copy[bson::canonical_id(id.view())] = fetch(id.view()).value();
  EXPECT_EQ(copy, model);
  EXPECT_THAT(query("SELECT min(json_valid(doc)) FROM " + sqlite::quote_name(route.target)),
              ElementsAre("1"));
}

TEST_F(SqliteRows, TheFirstTypeOfIdStaysBareAcrossRuns) {
  start();
  write({put(R"({"_id": null})"), put(R"({"_id": 5})")});
  start();
  write({put(R"({"_id": "5"})"), put(R"({"_id": 5.0})")});
  EXPECT_THAT(
      query("SELECT id || ' ' || doc FROM users ORDER BY id"),
      ElementsAre(R"($bson:0a {"_id":null})", R"($string:5 {"_id":"5"})", R"(5 {"_id":5.0})"));
}

TEST_F(SqliteRows, EachSinkOfAFileGetsBackItsOwnCheckpoint) {
  start();
  EXPECT_THAT(facts.checkpoint.value(), IsEmpty());
  const CheckpointUpdate first{{{"", "a"}, {"k", "b"}}};
  const CheckpointUpdate second{.records = {{"k", ""}}, .replaces_all = true};
  write({put(R"({"_id": 1})")}, &first);
  connect();
  EXPECT_EQ(facts.checkpoint, first.records);
  write({}, &second);
  connect();
  EXPECT_EQ(facts.checkpoint, second.records);
  config.name = "another";
  connect();
  EXPECT_THAT(facts.checkpoint.value(), IsEmpty());
}

TEST_F(SqliteRows, ASoftDeleteKeepsTheDocumentAndItsFirstTime) {
  start();
  const Write first = put(R"({"_id": 1})");
  write({first});
  config.deletes = Deletes::soft;
  start();
  Write short_lived = put(R"({"_id": 2})");
  short_lived.deleted_at = WallTime(Duration(2));
  write({remove(first.id, 1), short_lived});
  write({remove(first.id, 9)});
  EXPECT_THAT(
      query("SELECT doc || deleted_at FROM users ORDER BY id"),
      ElementsAre(R"({"_id":1}1970-01-01T00:00:00.001Z)", R"({"_id":2}1970-01-01T00:00:00.002Z)"));
  EXPECT_THAT(keys(), IsEmpty());
  EXPECT_FALSE(fetch(first.id));
  write({first});
  EXPECT_EQ(fetch(first.id), R"({"_id":1})");
}

TEST_F(SqliteRows, MarkedRowsShowOnceDeletesAreHardAgain) {
  config.deletes = Deletes::soft;
  start();
  const Write one = put(R"({"_id": 1})");
  const Write two = put(R"({"_id": 2})");
  write({one, two});
  write({remove(one.id), remove(two.id)});
  config.deletes = Deletes::hard;
  start();
  EXPECT_EQ(keys().size(), 2);
  write({remove(one.id), two});
  EXPECT_THAT(query("SELECT id || quote(deleted_at) FROM users"), ElementsAre("2NULL"));
}

TEST_F(SqliteRows, RowsThatSomebodyElseKeyedCanBeReadAndRemoved) {
  start();
  write({put(R"({"_id": 7})")});
  execute(R"(INSERT INTO users VALUES ('007', 'a'), ('$int:7', 'b'), ('', 'c'), (x'37', 'd'),
      (x'', 'e'), (CAST(x'ff0041' AS TEXT), 'f'), (NULL, NULL), (NULL, NULL))");
  for (const std::size_t page_size : {1, 2, 100}) EXPECT_EQ(keys(page_size).size(), 8);
  std::string seen;
  for (const bson::OwnedValue& id : keys()) {
    if (id.view().as_integer() == 7) continue;
    seen += fetch(id.view()).value();
    write({remove(id.view())});
  }
  EXPECT_EQ(seen, "cbafed");
  EXPECT_THAT(query("SELECT doc FROM users"), ElementsAre(R"({"_id":7})"));
}

TEST_F(SqliteRows, ASweepSparesAnAdoptedRowThatHasSinceBeenWritten) {
  execute("CREATE TABLE users (id TEXT PRIMARY KEY, doc TEXT); INSERT INTO users VALUES ('a', '')");
  config.adopt = true;
  start();
  const bson::OwnedValue foreign = keys().at(0);
  write({put(R"({"_id": "a"})"), remove(foreign.view())});
  EXPECT_THAT(query("SELECT doc FROM users"), ElementsAre(R"({"_id":"a"})"));
}

TEST_F(SqliteRows, ARefusedRowHoldsBackOnlyTheCheckpointAndIsNotQuoted) {
  start();
  execute(R"(CREATE INDEX paths ON users (json_extract('{}', doc ->> 'path'));
      CREATE TRIGGER picky BEFORE INSERT ON users WHEN new.id = '1'
      BEGIN SELECT RAISE(ABORT, 'secret'); END)");
  const CheckpointUpdate checkpoint{{{"k", "v"}}};
  const std::vector<Reject> rejects =
      must(try_write({put(R"({"_id": 0})"), put(R"({"_id": 1})"),
                      put(R"({"_id": 2, "path": "secret"})"), put(R"({"_id": 3})")},
                     &checkpoint));
  ASSERT_EQ(rejects.size(), 2);
  EXPECT_EQ(rejects[0].index, 1);
  EXPECT_EQ(rejects[1].index, 2);
  EXPECT_THAT(rejects[0].error.text() + rejects[1].error.text(), Not(HasSubstr("secret")));
  EXPECT_THAT(query("SELECT id FROM users ORDER BY id"), ElementsAre("0", "3"));
  connect();
  EXPECT_THAT(facts.checkpoint.value(), IsEmpty());
}

TEST_F(SqliteRows, ATriggerThatRollsBackFailsTheWholeBatch) {
  start();
  execute(R"(CREATE TRIGGER picky BEFORE INSERT ON users WHEN new.id = '1'
      BEGIN SELECT RAISE(ROLLBACK, 'no'); END)");
  const Write fine = put(R"({"_id": "x"})");
  EXPECT_EQ(must_fail(try_write({fine, put(R"({"_id": "1"})")})).remedy, Remedy::reject);
  EXPECT_THAT(keys(), IsEmpty());
  write({fine});
  EXPECT_THAT(query("SELECT id FROM users"), ElementsAre("x"));
}

TEST_F(SqliteRows, RowsThatSwapUniqueValuesConvergeOnTheSecondTry) {
  route.columns = {{"seat", ColumnType::integer}};
  start();
  execute("CREATE UNIQUE INDEX seats ON users (seat)");
  write({put(R"({"_id": 1, "seat": 10})"), put(R"({"_id": 2, "seat": 20})")});
  const std::vector swap = {put(R"({"_id": 1, "seat": 20})"), put(R"({"_id": 2, "seat": 10})")};
  const std::vector<Reject> rejects = must(try_write(swap));
  ASSERT_EQ(rejects.size(), 1);
  EXPECT_EQ(rejects[0].error.cause, Cause::conflict);
  write({swap[rejects[0].index]});
  EXPECT_THAT(query("SELECT seat FROM users ORDER BY id"), ElementsAre("20", "10"));
}

TEST_F(SqliteRows, AnEqualRowIsNotRewritten) {
  start();
  Write same = put(R"({"_id": 1})");
  write({same});
  const auto log_size = [&] { return std::filesystem::file_size(path.string() + "-wal"); };
  const auto before = log_size();
  same.guess = Guess::identical;
  write({same});
  EXPECT_EQ(log_size(), before);
}

TEST_F(SqliteRows, WhatWasOverwrittenIsInNoByteOfTheClosedFile) {
  start();
  write({put(R"({"_id": 1, "pad": ")" + std::string(20'000, 'x') + R"(", "pin": "secret"})")});
  write({put(R"({"_id": 1})")});
  sink.reset();
  EXPECT_FALSE(contents_of(path).contains("secret"));
  EXPECT_FALSE(std::filesystem::exists(path.string() + "-wal"));
}

TEST_F(SqliteRows, FetchAnswersForFewerIdsWhenDocumentsAreLarge) {
  start();
  const std::string text(16 * mebibyte - 100, 'x');
  const auto& large = keep(bson::Builder().int32("_id", 1).text("t", text).finish());
  write({{&route, large["_id"], large.view()}});
  const StoredDocuments stored = must(sink->reader()->fetch(route, {{large["_id"], large["_id"]}}));
  ASSERT_EQ(stored.documents.size(), 1);
  EXPECT_TRUE(stored.documents[0] == R"({"_id":1,"t":")" + text + R"("})");
}

TEST_F(SqliteRows, AThreadThatReadsSeesOnlyWholeBatches) {
  start();
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_EQ(keys().size() % 2, 0);
      EXPECT_EQ(must(sink->inspect(route)).tenancy, Tenancy::ours);
    }
  });
  for (int id = 0; id < 40; id += 2) {
    write({put(R"({"_id": )" + std::to_string(id) + "}"),
           put(R"({"_id": )" + std::to_string(id + 1) + "}")});
  }
}

}  // namespace
}  // namespace leafcutter
