#include "unit/sqlite_sink_fixture.h"

namespace leafcutter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SqliteColumns : public SqliteSinkTest {
 protected:
  /// What a column of `type` shows for each of the values, as SQL literals.
  Rows shown(ColumnType type, const Rows& values) {
    route.columns = {{"v", type}};
    start();
    std::vector<Write> writes;
    for (const std::string& value : values) {
      writes.push_back(
          put(R"({"_id": )" + std::to_string(writes.size()) + R"(, "v": )" + value + "}"));
    }
    write(writes);
    return query("SELECT quote(v) FROM users ORDER BY id");
  }

  [[nodiscard]] Rows names() const { return query("SELECT name FROM pragma_table_xinfo('users')"); }
};

TEST_F(SqliteColumns, AStringColumnShowsOnlyText) {
  EXPECT_THAT(shown(ColumnType::string, {R"("5")", "5", "{}", "null"}),
              ElementsAre("'5'", "NULL", "NULL", "NULL"));
}

TEST_F(SqliteColumns, AnIntegerColumnShowsOnlyWholeNumbers) {
  EXPECT_THAT(shown(ColumnType::integer, {"9007199254740993", "5.0", "5.5", "true", R"("5")"}),
              ElementsAre("9007199254740993", "5", "NULL", "NULL", "NULL"));
}

TEST_F(SqliteColumns, ANumberColumnShowsDecimalsToo) {
  EXPECT_THAT(shown(ColumnType::number, {"5", "0.5", R"({"$numberDecimal": "10.750"})",
                                         R"({"$numberDouble": "NaN"})", R"("5 kg")", "true"}),
              ElementsAre("5.0", "0.5", "10.75", "NULL", "NULL", "NULL"));
}

TEST_F(SqliteColumns, ABooleanColumnShowsOnlyBooleans) {
  EXPECT_THAT(shown(ColumnType::boolean, {"true", "false", "1"}), ElementsAre("1", "0", "NULL"));
}

TEST_F(SqliteColumns, ATimestampColumnShowsOnlyDates) {
  EXPECT_THAT(
      shown(ColumnType::timestamp, {R"({"$date": "2026-01-31T00:00:00Z"})", R"("now")", "5"}),
      ElementsAre("'2026-01-31T00:00:00.000Z'", "NULL", "NULL"));
}

TEST_F(SqliteColumns, AJsonColumnShowsAnyValueAsJson) {
  EXPECT_THAT(shown(ColumnType::json, {R"([1, {"a": 2}])", R"("[]")", "true", "5", "null"}),
              ElementsAre(R"('[1,{"a":2}]')", R"('"[]"')", "'true'", "'5'", "NULL"));
}

TEST_F(SqliteColumns, APathIsOnlyEverText) {
  route.columns = {{R"(it's "{0}"\.[0])", ColumnType::integer}};
  start();
  write({put(R"({"_id": 1, "it's \"{0}\"\\": {"[0]": 7}})")});
  EXPECT_THAT(query("SELECT " + sqlite::quote_name(route.columns[0].path) + " FROM users"),
              ElementsAre("7"));
}

TEST_F(SqliteColumns, ARowThatIsNotJsonFailsNoQuery) {
  shown(ColumnType::string, {R"("a")"});
  execute("UPDATE users SET doc = '{'");
  EXPECT_THAT(query("SELECT v FROM users"), ElementsAre("NULL"));
}

TEST_F(SqliteColumns, ClashingNamesAreRefusedBeforeAnythingIsWritten) {
  for (const char* name : {"ID", "doc", "deleted_at", "Name"}) {
    route.columns = {{"name", ColumnType::string}, {name, ColumnType::string}};
    EXPECT_THAT(must_fail(connect()->inspect(route)).hint, HasSubstr("rename")) << name;
  }
}

TEST_F(SqliteColumns, ChangesKeepTheRowsAndWhatTheUserBuiltOnThem) {
  route.columns = {{"a", ColumnType::string}, {"b", ColumnType::json}, {"c", ColumnType::json}};
  start();
  write({put(R"({"_id": 1, "a": 5, "d": 6})")});
  execute(R"(CREATE INDEX by_a ON users (a); CREATE VIEW report AS SELECT a, c FROM users;
      ALTER TABLE users ADD COLUMN own AS (1))");
  route.columns = {{"a", ColumnType::integer}, {"d", ColumnType::integer}};
  start();
  EXPECT_THAT(names(), ElementsAre("id", "doc", "c", "own", "a", "d"));
  EXPECT_THAT(query("SELECT a FROM report"), ElementsAre("5"));
  EXPECT_THAT(query("SELECT d FROM users INDEXED BY by_a WHERE a = 5"), ElementsAre("6"));
  execute("DROP VIEW report");
  start();
  EXPECT_THAT(names(), ElementsAre("id", "doc", "own", "a", "d"));
  EXPECT_THAT(query("PRAGMA integrity_check"), ElementsAre("ok"));
}

TEST_F(SqliteColumns, AUsersOwnColumnIsNeverReplaced) {
  start();
  execute("ALTER TABLE users ADD COLUMN note TEXT");
  route.columns = {{"note", ColumnType::string}};
  EXPECT_THAT(must_fail(sink->claim(route, {})).message, HasSubstr("of its own"));
}

}  // namespace
}  // namespace leafcutter
