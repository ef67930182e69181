#include "topics/broker.h"

namespace leafcutter {
namespace {

class GroupTest : public testing::Test {
 protected:
  std::unique_ptr<Group> join(const std::vector<std::string>& topics) const {
    KafkaAccess access = broker();
    access.properties = {{"heartbeat.interval.ms", "50"}};
    auto group = must(open_group(access, name));
    group->subscribe(topics);
    return group;
  }

  static Assignment given(Group& group, bool is_revoked = false) {
    Assignment assignment;
    wait_for([&] {
      assignment = must(group.assignment());
      return assignment.number != 0 && assignment.is_revoked == is_revoked;
    });
    return assignment;
  }

  Producer producer;
  std::string name = unique_name();
  Topic topic = producer.create(1);
  std::vector<Part> parts{{topic.name, 0}};
};

TEST_F(GroupTest, ARevokedAssignmentCommitsUntilItIsReleasedAndNeverAfterwards) {
  const Topic other = producer.create(1);
  const auto first = join({topic.name, other.name});
  const Assignment all = given(*first);
  ASSERT_EQ(all.parts.size(), 2);
  EXPECT_TRUE(must(first->committed(parts)).empty());

  const auto second = join({topic.name, other.name});
  EXPECT_EQ(given(*first, true).number, all.number);
  const Bookmarks last{{parts[0], {7, "a note"}}};
  EXPECT_TRUE(first->commit(all.number, last));
  EXPECT_EQ(must(second->assignment()).number, 0);
  first->release(all.number);

  const Bookmarks late{{parts[0], {9, "too late"}}};
  EXPECT_EQ(must_fail(first->commit(all.number, late)).cause, Cause::superseded);
  const Assignment half = given(*first);
  EXPECT_GT(half.number, all.number);
  EXPECT_EQ(half.parts.size(), 1);
  EXPECT_EQ(given(*second).parts.size(), 1);
  EXPECT_EQ(must_fail(first->commit(all.number, late)).cause, Cause::superseded);
  EXPECT_FALSE(must(first->assignment()).is_revoked);
  EXPECT_EQ(must(second->committed(parts)), last);
}

TEST_F(GroupTest, AMemberTooManyHasAnAssignmentWithoutParts) {
  const auto first = join({topic.name});
  const std::uint64_t number = given(*first).number;
  const auto second = join({topic.name});
  given(*first, true);
  first->release(number);

  EXPECT_EQ(given(*first).parts.size() + given(*second).parts.size(), 1);
}

TEST_F(GroupTest, ItLeavesWithoutTopicsAndWhenItIsDestroyed) {
  const auto onlooker = join({});
  EXPECT_FALSE(must(onlooker->has_members()));
  KafkaAccess patient = broker();
  patient.properties = {{"session.timeout.ms", "200000"}};
  auto member = must(open_group(patient, name));
  member->subscribe({topic.name});
  given(*member);
  EXPECT_TRUE(must(onlooker->has_members()));

  member->subscribe({});
  member->release(given(*member, true).number);
  wait_for([&] { return !must(onlooker->has_members()); });

  member->subscribe({topic.name});
  given(*member);
  member.reset();
  wait_for([&] { return !must(onlooker->has_members()); });
}

TEST_F(GroupTest, ASessionTimeoutThatTheBrokersRefuseIsNamed) {
  KafkaAccess hasty = broker();
  hasty.properties = {{"session.timeout.ms", "100"}, {"heartbeat.interval.ms", "10"}};
  const auto member = must(open_group(hasty, name));
  member->subscribe({topic.name});

  wait_for([&] { return !member->assignment(); });

  const Error error = must_fail(member->assignment());
  EXPECT_EQ(error.remedy, Remedy::halt);
  EXPECT_TRUE(error.hint.contains("session.timeout.ms")) << error.text();
}

}  // namespace
}  // namespace leafcutter
