#include "change/position.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace leafcutter {
namespace {

constexpr ClusterTime earlier{9}, moment{10}, later{11};

TEST(Position, ATokenTellsWhichEventsOfItsTimeAreBehind) {
  const Position position{moment, "B"};
  EXPECT_TRUE(position.is_past(earlier, "Z"));
  EXPECT_TRUE(position.is_past(moment, "B"));
  EXPECT_FALSE(position.is_past(moment, "C"));
  EXPECT_FALSE(position.is_past(later, "A"));
  EXPECT_FALSE(Position{moment}.is_past(moment, ""));
  EXPECT_TRUE(Position::after(moment).is_past(moment, "FFFF"));
}

TEST(Position, CoversItsOwnTimeOnlyOnceThatIsSettled) {
  EXPECT_TRUE((Position{moment, "B"}.covers(earlier)));
  EXPECT_FALSE((Position{moment, "B"}.covers(moment)));
  EXPECT_TRUE(Position::after(moment).covers(moment));
  EXPECT_FALSE(Position::after(moment).covers(later));
}

TEST(Position, TheStemOfATokenEndsBeforeTheKey) {
  const std::string time = "8267768E5A00000001";
  const std::string uuid = "5A1004" + std::string(32, 'C');
  const std::string key = "463C6F7065726174696F6E54797065003C696E736572740004";
  for (const std::string place : {"29", "2B02", "2C0200", "2D020000"}) {
    const std::string stem = fmt::format("{}2B042C0100{}6E{}", time, place, uuid);
    EXPECT_EQ(token_stem(stem + key), stem);
  }
  EXPECT_EQ(token_stem(time + "2B042C0100296E14" + key), time + "2B042C0100296E");
  EXPECT_EQ(token_stem(time + "2B0429296E1404"), time + "2B0429296E");
  EXPECT_EQ(token_stem(time + "FF"), time + "FF");
}

TEST(Position, NeverMovesBack) {
  Position position{moment, "B"};
  position.advance_to(Position::after(earlier));
  position.advance_to({moment, "A"});
  EXPECT_EQ(position, (Position{moment, "B"}));
  position.advance_to({moment, "", true});
  EXPECT_EQ(position, (Position{moment, "B", true}));
  position.advance_to({later});
  EXPECT_EQ(position, Position{later});
}

TEST(Position, ReadsTheTimeOfAResumeTokenAndRefusesAGarbledOne) {
  const std::string token = "826553F100000000072B04";
  EXPECT_EQ(Position::from_token(token), (Position{ClusterTime::at(0x6553F100, 7), token}));
  for (const char* garbled :
       {"", "826553F100", "836553F10000000007", "826553F100000000072", "826553F1000000000G"}) {
    EXPECT_EQ(Position::from_token(garbled), std::nullopt) << garbled;
  }
}

}  // namespace
}  // namespace leafcutter
