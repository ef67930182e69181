#include <csignal>

#include "unit/sqlite_sink_fixture.h"

namespace leafcutter {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SqliteTenancy : public SqliteSinkTest {
 protected:
  Tenancy tenancy() { return must(connect()->inspect(route)).tenancy; }

  void expect_other_data(const std::string& advice) {
    const auto stranger = connect();
    EXPECT_THAT(must_fail(stranger->inspect(route)).text(),
                testing::AllOf(HasSubstr("other data"), HasSubstr(advice)));
    must(stranger->begin_epoch(++epoch));
    EXPECT_THAT(must_fail(stranger->claim(route, {})).text(), HasSubstr("other data"));
  }

  void expect_gone_and_copied_again() {
    EXPECT_EQ(must_fail(try_write({put(R"({"_id": 1})")})).cause, Cause::target_gone);
    sink.reset();
    EXPECT_EQ(tenancy(), Tenancy::vacant);
    start();
    write({put(R"({"_id": "new"})")});
    EXPECT_THAT(query("SELECT id FROM users"), ElementsAre("new"));
  }

  void start_with_a_row() {
    start();
    write({put(R"({"_id": 1})")});
  }
};

TEST_F(SqliteTenancy, LookingCreatesNothing) {
  path = folder.path() / "new" / "copy.db";
  sink = connect();
  EXPECT_EQ(must(sink->inspect(route)).tenancy, Tenancy::vacant);
  EXPECT_THAT(keys(), IsEmpty());
  EXPECT_FALSE(fetch(json_value("1").view()));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(SqliteTenancy, LookingChangesNothing) {
  start_with_a_row();
  sink.reset();
  const std::string before = contents_of(path);
  sink = connect();
  EXPECT_EQ(facts.epoch, 1);
  EXPECT_EQ(must(sink->inspect(route)).epoch, 1);
  EXPECT_EQ(keys().size(), 1);
  sink.reset();
  EXPECT_TRUE(contents_of(path) == before);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST_F(SqliteTenancy, AFileThatACrashLeftHalfWrittenIsTakenUp) {
  const auto spill_and_die = [&] {
    sqlite::Database database = user();
    must(database.execute("CREATE TABLE t (x); BEGIN; INSERT INTO t VALUES (randomblob(4000000))"));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(spill_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(tenancy(), Tenancy::vacant);
}

TEST_F(SqliteTenancy, AnyMismatchInTheMarkIsOtherData) {
  start();
  route.target = "USERS";
  EXPECT_EQ(tenancy(), Tenancy::ours);
  for (std::string* part : {&owner.pipeline, &owner.deployment, &route.source.database}) {
    const std::string ours = std::exchange(*part, "other");
    expect_other_data("adopt: true");
    *part = ours;
  }
}

TEST_F(SqliteTenancy, ATableMadeAgainIsOtherDataOnceItHasRows) {
  start_with_a_row();
  execute("DROP TABLE users; CREATE TABLE users (id TEXT PRIMARY KEY, doc TEXT)");
  EXPECT_EQ(tenancy(), Tenancy::vacant);
  execute("INSERT INTO users VALUES ('1', 'theirs')");
  expect_other_data("adopt: true");
  config.adopt = true;
  EXPECT_EQ(tenancy(), Tenancy::adopted);
  start();
  EXPECT_EQ(tenancy(), Tenancy::ours);
}

TEST_F(SqliteTenancy, WhatHasAnotherShapeIsNeverAdopted) {
  config.adopt = true;
  for (const char* definition :
       {"VIEW users AS SELECT 'a' AS id, 'b' AS doc", "TABLE users (name TEXT)",
        "TABLE users (id TEXT, doc TEXT)", "TABLE users (id INTEGER PRIMARY KEY, doc TEXT)",
        "TABLE users (id TEXT PRIMARY KEY COLLATE NOCASE, doc TEXT)",
        "TABLE users (id TEXT, doc TEXT, PRIMARY KEY (id, doc))"}) {
    SCOPED_TRACE(definition);
    fs::remove(path);
    execute(std::string("CREATE ") + definition);
    expect_other_data("drop it");
  }
}

TEST_F(SqliteTenancy, ATableStaysOursThroughAVacuum) {
  start_with_a_row();
  execute("VACUUM");
  write({put(R"({"_id": 2})")});
  EXPECT_EQ(tenancy(), Tenancy::ours);
}

TEST_F(SqliteTenancy, AnEarlierEpochCanNeitherWriteNorClaim) {
  start();
  const auto earlier = start();
  const std::vector late = {put(R"({"_id": 1})")};
  const Error error = must_fail(earlier->writer(0)->write({late, {.epoch = 1}}));
  EXPECT_EQ(error.remedy, Remedy::halt);
  EXPECT_THAT(error.message, HasSubstr("superseded"));
  EXPECT_FALSE(earlier->claim({.source = {"shop", "b"}, .target = "b"}, {}));
  EXPECT_FALSE(earlier->begin_epoch(1));
  EXPECT_THAT(keys(), IsEmpty());
}

TEST_F(SqliteTenancy, PipelinesShareAFileUntilOneAdoptsTheOthersTable) {
  start();
  const Route first_route = route;
  const std::vector<Write> writes = {{&first_route, put(R"({"_id": 1})").id, bson::Document()}};
  owner.pipeline = "other";
  route.target = "theirs";
  const auto first = start();
  EXPECT_TRUE(first->writer(0)->write({writes, {.epoch = 1}}));
  config.adopt = true;
  must(sink->claim(first_route, {}));
  EXPECT_THAT(must_fail(first->writer(0)->write({writes, {.epoch = 1}})).message,
              HasSubstr("adopted"));
}

TEST_F(SqliteTenancy, ADroppedTableIsNoticed) {
  start_with_a_row();
  execute("DROP TABLE users; CREATE TABLE users (id TEXT PRIMARY KEY, doc TEXT)");
  EXPECT_EQ(must_fail(try_write({})).cause, Cause::target_gone);
  expect_gone_and_copied_again();
}

TEST_F(SqliteTenancy, ARenamedTableIsNoticedAndLeftAlone) {
  start_with_a_row();
  execute("ALTER TABLE users RENAME TO kept");
  expect_gone_and_copied_again();
  EXPECT_THAT(query("SELECT id FROM kept"), ElementsAre("1"));
}

TEST_F(SqliteTenancy, ADeletedFileIsNoticedThoughAUserStillHasItOpen) {
  start_with_a_row();
  sqlite::Database dashboard = user();
  EXPECT_EQ(must(dashboard.integer("SELECT count(*) FROM users")), 1);
  fs::remove(path);
  expect_gone_and_copied_again();
}

TEST_F(SqliteTenancy, AFileMovedIntoPlaceIsNoticedAndKeepsItsContents) {
  execute("CREATE TABLE theirs AS SELECT 'intact'");
  fs::rename(path, folder.path() / "replacement.db");
  start_with_a_row();
  fs::rename(folder.path() / "replacement.db", path);
  expect_gone_and_copied_again();
  EXPECT_THAT(query("SELECT * FROM theirs"), ElementsAre("intact"));
}

TEST_F(SqliteTenancy, WhatIsNoFileOfOursHaltsWithAdvice) {
  const auto expect_halt = [&](const fs::path& file, const std::string& advice) {
    const Error error = must_fail(make_sqlite_sink(config, {file})->connect(owner));
    EXPECT_EQ(error.remedy, Remedy::halt);
    EXPECT_THAT(error.text(), HasSubstr(advice));
  };
  start();
  execute("UPDATE _leafcutter_format SET version = 2");
  expect_halt(path, "newer version");
  std::ofstream(folder.path() / "notes.txt") << "These are somebody's notes.";
  expect_halt(folder.path() / "notes.txt", "not a SQLite database");
  expect_halt(folder.path(), "check the path");
}

TEST_F(SqliteTenancy, ReservedNamesAreRefused) {
  for (const char* name : {"SQLite_x", "_Leafcutter_marks"}) {
    route.target = name;
    EXPECT_EQ(must_fail(connect()->inspect(route)).cause, Cause::bad_input);
  }
}

TEST_F(SqliteTenancy, AnAddressIgnoresCaseAndTheSpellingOfThePath) {
  fs::create_directory_symlink(folder.path(), folder.path() / "link");
  const auto linked = make_sqlite_sink(config, {folder.path() / "link" / "." / "copy.db"});
  EXPECT_EQ(connect()->address(route), linked->address({.target = "Users"}));
  EXPECT_NE(connect()->address(route), linked->address({.target = "orders"}));
}

}  // namespace
}  // namespace leafcutter
