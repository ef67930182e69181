#include <malloc.h>

#include <set>

#include "topics/broker.h"

namespace leafcutter {
namespace {

using Texts = std::vector<std::string>;

class TopicsTest : public testing::Test {
 protected:
  Offsets ends() { return must(topics->ends({&topic, 1})); }

  /// The keys that come until the cursor tells of an end at `end` or behind it.
  Texts keys_until(Cursor& cursor, std::int64_t end) const {
    Texts keys;
    wait_for([&] {
      const Fetched fetched = must(cursor.read(mebibyte, 50ms));
      for (const Message& message : fetched.messages) keys.emplace_back(message.record.key);
      return fetched.ends.contains(part) && fetched.ends.at(part) >= end;
    });
    return keys;
  }

  static Error failure_of(Cursor& cursor) {
    Result<Fetched> outcome;
    wait_for([&] { return !(outcome = cursor.read(mebibyte, 50ms)); });
    return outcome.error();
  }

  Producer producer;
  Topic topic = producer.create(2, {{"cleanup.policy", "compact,delete"}});
  Part part{topic.name, 0};
  std::unique_ptr<Topics> topics = must(open_topics(broker(), {topic.name + '*', "_*"}));
  TopicMark mark{.pipeline = "shop",
                 .sink = "out",
                 .collection = {"shop", "users"},
                 .log = {.json = bson::JsonForm::canonical, .is_keyed = true, .tombstones = true}};
};

TEST_F(TopicsTest, AMarkCountsOnlyForTheTopicOfItsId) {
  Topic earlier = topic;
  earlier.id = "another";
  producer.mark(earlier, mark);
  const std::int64_t version = must(topics->marks_version());
  EXPECT_EQ(must(topics->list()), std::vector{topic});

  producer.mark(topic, mark);

  topic.mark = mark;
  EXPECT_EQ(must(topics->list()), std::vector{topic});
  EXPECT_NE(must(topics->marks_version()), version);
}

TEST_F(TopicsTest, EndsCoverWhatWasCommittedBehindAnOpenTransactionAndAreReached) {
  const Producer slow = Producer::in_a_transaction();
  const Producer quick = Producer::in_a_transaction();
  slow.write(part, {.key = "aborted", .value = ""});
  quick.write(part, {.key = "committed", .value = ""});
  quick.commit();
  slow.write(part, {.key = "aborted", .value = ""});
  const std::int64_t end = ends().at(part);
  const auto cursor = must(topics->open({{part, 0}}));
  EXPECT_GE(end, 3);
  EXPECT_EQ(keys_until(*cursor, 0), Texts());

  slow.abort();

  EXPECT_EQ(keys_until(*cursor, end), Texts{"committed"});
  EXPECT_EQ(keys_until(*cursor, end), Texts()) << "an end is told again";
}

TEST_F(TopicsTest, AnOffsetThatAPartLacksIsLostHistoryButZeroIsItsFirst) {
  for (const char* key : {"a", "b", "c"}) producer.write(part, {.key = key, .value = ""});
  producer.delete_before(part, 2);

  EXPECT_EQ(keys_until(*must(topics->open({{part, 0}})), 3), Texts{"c"});
  EXPECT_EQ(failure_of(*must(topics->open({{part, 1}}))).cause, Cause::history_lost);
  EXPECT_EQ(failure_of(*must(topics->open({{part, 4}}))).cause, Cause::history_lost);
}

TEST_F(TopicsTest, ACursorOnManyPartsHoldsLittleAndGivesEveryRecordInOrder) {
  constexpr std::int32_t partitions = 40;
  constexpr std::int64_t records = 100;
  const Topic wide = producer.create(partitions, {{"max.message.bytes", "20000000"}});
  Offsets next;
  for (std::int32_t number = 0; number < partitions; ++number) {
    next[{wide.name, number}] = 0;
    for (std::int64_t at = 0; at < records; ++at) {
      const bool is_huge = number == 0 && at == records - 1;
      producer.send({wide.name, number},
                    {.key = "k", .value = std::string(is_huge ? 16 * mebibyte : 10'000, 'x')});
    }
  }
  producer.flush();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it only adds up counters.
  const auto heap_bytes = []() -> std::size_t { return mallinfo().uordblks + mallinfo().hblkhd; };
  const std::size_t before = heap_bytes();
  const auto cursor = must(topics->open(next));

  for (std::int64_t left = partitions * records; left > 0; std::this_thread::sleep_for(10ms)) {
    for (const Message& message : must(cursor->read(mebibyte, 1s)).messages) {
      ASSERT_EQ(message.offset, next.at(*message.part)++);
      --left;
    }
    ASSERT_LT(heap_bytes(), before + ((16 + 10) * mebibyte));
  }
}

class IndexTest : public TopicsTest {
 protected:
  void write(std::int32_t partition, const std::string& id, std::optional<std::string_view> value) {
    const std::string key = formats::record_key(json_value(id).view(), mark.log, {});
    const std::string stamp = std::to_string(++stamp_);
    producer.send({topic.name, partition}, {.key = key, .value = value, .stamp = stamp});
  }

  std::unique_ptr<TopicIndex> make_index() {
    topic.mark = mark;
    return must(topics->index(topic));
  }

  void catch_up(TopicIndex& index) {
    producer.flush();
    wait_for([&] { return must(index.catch_up(50ms)); });
  }

  static std::optional<Place> place_of(TopicIndex& index, const std::string& id) {
    const bson::OwnedValue owned = json_value(id);
    const bson::Value value = owned.view();
    return must(index.find({&value, 1})).at(0);
  }

 private:
  int stamp_ = 100'000;
};

TEST_F(IndexTest, ItKnowsTheLastRecordOfEachIdAlsoAcrossPartitions) {
  write(1, R"({"$numberLong": "5"})", "old");
  write(0, R"({"$numberInt": "5"})", "new");
  write(0, R"("gone")", "value");
  write(0, R"("moved")", "old");
  write(1, R"("moved")", "new");
  const auto index = make_index();
  catch_up(*index);
  write(0, R"("gone")", std::nullopt);
  catch_up(*index);

  EXPECT_EQ(place_of(*index, "5.0"), (Place{0, 0, true}));
  EXPECT_EQ(place_of(*index, R"("moved")"), (Place{1, 1, true}));
  EXPECT_EQ(place_of(*index, R"("gone")"), (Place{0, 3, false}));
  EXPECT_EQ(place_of(*index, R"("5")"), std::nullopt);
  EXPECT_EQ(must(index->live_keys("", 10)).ids,
            (std::vector{json_value(R"("moved")"), json_value(R"({"$numberInt": "5"})")}));
}

TEST_F(IndexTest, PagesGoOnInAnotherIndexAndRecordsAreFetchedInAnyOrder) {
  constexpr int count = 3000;
  for (int n = 0; n < count; ++n) write(n % 2, std::to_string(n), std::to_string(n));
  const std::array indexes{make_index(), make_index()};
  for (const auto& index : indexes) catch_up(*index);

  std::multiset<std::int64_t> listed;
  std::optional<std::string> from = "";
  for (std::size_t turn = 0; from; ++turn) {
    const KeyPage page = must(indexes.at(turn % 2)->live_keys(*from, 700));
    for (const bson::OwnedValue& id : page.ids) listed.insert(id.view().as_integer());
    from = page.next;
  }
  EXPECT_EQ(listed.size(), count);
  EXPECT_EQ(std::set(listed.begin(), listed.end()).size(), count);

  TopicIndex& index = *indexes[0];
  producer.delete_before(part, 1);
  EXPECT_FALSE(must(index.fetch({0, 0, true})));
  for (const char* id : {"2", "4", "4", "2998", "6", "7", "2999"}) {
    EXPECT_EQ(must(index.fetch(place_of(index, id).value())).value().record.value, id);
  }
  write(1, "7", "later");
  catch_up(index);
  EXPECT_EQ(must(index.fetch(place_of(index, "7").value())).value().record.value, "later");
}

TEST_F(IndexTest, ItStartsOverIfItMayHaveMissedATombstone) {
  topic = producer.create(1, {{"delete.retention.ms", "200"}});
  write(0, "1", "value");
  const auto index = make_index();
  catch_up(*index);
  // To the index this looks like a record and its tombstone that were both compacted away.
  producer.delete_before({topic.name, 0}, 1);
  write(0, "2", "value");
  std::this_thread::sleep_for(250ms);

  catch_up(*index);

  EXPECT_EQ(must(index->live_keys("", 10)).ids, std::vector{json_value("2")});
}

}  // namespace
}  // namespace leafcutter
