#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "unit/random_bson.h"
#include "warehouse/columns.h"

namespace leafcutter::warehouse {
namespace {

using testing::MatchesRegex;

std::string name_alone(const Path& path) {
  return Names(longest_column_name, own_columns).give(path);
}

std::string lower(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

Path random_path(bson::RandomBson& random) {
  Path path(1 + random.below(3));
  for (std::string& part : path) {
    for (std::size_t pieces = random.below(4); pieces > 0; --pieces) {
      part += random.pick({"a", "A", "b", "_", "__", "0", " ", ".", "é", "`", "{{", "\xff", "_id",
                           "_table", "_PARTITION", "deleted_at"});
    }
    if (random.below(30) == 0) part += std::string(290, 'x');
  }
  return path;
}

TEST(Names, OrdinaryPathsReadAsTheyAre) {
  EXPECT_EQ(name_alone({"placedAt"}), "placedAt");
  EXPECT_EQ(name_alone({"__v"}), "__v");
  EXPECT_EQ(name_alone({"address", "zip_code"}), "address__zip_code");
  EXPECT_EQ(name_alone({"author", "_id"}), "author___id");
}

TEST(Names, OthersStayRecognisable) {
  EXPECT_THAT(name_alone({"première année"}), MatchesRegex("premiere_annee_[0-9a-f]{6}"));
  EXPECT_THAT(name_alone({"2fa"}), MatchesRegex("f2fa_[0-9a-f]{6}"));
  EXPECT_THAT(name_alone({"Deleted_At"}), MatchesRegex("Deleted_At_[0-9a-f]{6}"));
}

TEST(Names, AreLegalAndDistinctAndDependOnOthersOnlyByCase) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    bson::RandomBson random(seed);
    Names names(longest_column_name, own_columns);
    std::set<std::string> given(own_columns.begin(), own_columns.end());
    std::set<Path> folded_paths;
    for (int count = 0; count < 300; ++count) {
      Path path = random_path(random);
      const std::string name = names.give(path);
      const std::string alone = name_alone(path);
      const std::string folded = lower(name);
      SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << name);
      ASSERT_EQ(folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"),
                std::string::npos);
      ASSERT_GT(folded.at(0), '9');
      ASSERT_LE(name.size(), longest_column_name);
      ASSERT_FALSE(folded.starts_with("_table_") || folded.starts_with("_partition"));
      ASSERT_TRUE(given.insert(folded).second);
      std::ranges::transform(path, path.begin(), lower);
      ASSERT_TRUE(!folded_paths.insert(path).second || name == alone);
    }
  }
}

TEST(Columns, ANameStaysTextInSql) {
  EXPECT_EQ(value_at("doc", {"it's\\", "a\r\n\"b"}), R"(doc['it\'s\\']['a\r\n"b'])");
}

TEST(Columns, APathIsSpeltAsInPlainJson) {
  const std::vector<Column> columns{{"café.caf\xe9", ColumnType::string}};
  EXPECT_EQ(typed_paths(columns).at(0).path, (Path{"café", R"(caf\xe9)"}));
}

}  // namespace
}  // namespace leafcutter::warehouse
