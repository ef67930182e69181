#include "sources/member_choice.h"

#include <gtest/gtest.h>

namespace leafcutter {
namespace {

using namespace std::chrono_literals;
using mongo::Member;
using mongo::ReadPreference;
using mongo::Role;

constexpr Member primary{1, Role::primary, WallTime(100s)};
constexpr Member fresh{2, Role::secondary, WallTime(90s)};
constexpr Member lagging{3, Role::secondary, WallTime(40s)};
constexpr Member down{4, Role::unavailable, WallTime(100s)};

using Ids = std::vector<mongo::ServerId>;

Ids fit(const std::vector<Member>& all, ReadPreference preference = ReadPreference::unset) {
  Ids ids;
  for (const Member& member : all) {
    if (is_fit_to_read(member, all, preference)) ids.push_back(member.id);
  }
  return ids;
}

TEST(MemberChoice, ThePrimaryIsSparedWhileASecondaryIsFresh) {
  EXPECT_EQ(fit({primary, fresh, lagging, down}), Ids{fresh.id});
  EXPECT_EQ(fit({primary, lagging, down}), Ids{primary.id});
}

TEST(MemberChoice, APreferenceForThePrimaryHoldsWhileThereIsOne) {
  EXPECT_EQ(fit({primary, fresh}, ReadPreference::for_primary), Ids{primary.id});
  EXPECT_EQ(fit({fresh, down}, ReadPreference::for_primary), Ids{fresh.id});
}

TEST(MemberChoice, NearestTakesAnyMemberThatIsFresh) {
  EXPECT_EQ(fit({primary, fresh, lagging}, ReadPreference::nearest), (Ids{primary.id, fresh.id}));
}

}  // namespace
}  // namespace leafcutter
