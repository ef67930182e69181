#include "config/target.h"
#include "sinks/kafka/claims.h"
#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

using kafka::StoredClaim;
using testing::ElementsAre;

std::string with_keys(const std::string& keys) {
  return source_line + "collections: [shop.users, shop.orders]\nsinks: {out: {type: kafka, " +
         keys + "}}\n";
}

std::string in_sink(const std::string& keys) { return with_keys("brokers: 'a:1', " + keys); }
std::string in_properties(const std::string& keys) { return in_sink("properties: {" + keys + "}"); }
SinkConfig sink_with(const std::string& keys) { return parsed(in_sink(keys)).sinks.at(0); }

TEST(KafkaConfig, TheDefaultsAreTheConnectors) {
  const LogConfig events{.json = bson::JsonForm::legacy, .is_keyed = true, .server_name = "out"};
  EXPECT_EQ(sink_with("").log, events);
  EXPECT_TRUE(sink_with("format: document").log.tombstones);
  EXPECT_FALSE(sink_with("format: debezium, tombstones: false").log.tombstones);
  EXPECT_EQ(sink_with("target: 'a.b.{db}.{collection}'").log.server_name, "a.b");
}

TEST(KafkaConfig, BrokersAreAListOrOneText) {
  for (const std::string brokers : {"'a:1, [::1]:2'", "['a:1', '[::1]:2']"}) {
    const Config config = parsed(with_keys("brokers: " + brokers));
    EXPECT_EQ(std::get<KafkaSinkConfig>(config.sinks.at(0).type).access.brokers, "a:1,[::1]:2");
  }
}

TEST(KafkaConfig, WhatCannotWorkIsRefused) {
  expect_refusals(with_keys, {{"", "needs \"brokers\""},
                              {"brokers: []", "names no broker"},
                              {"brokers: a", "HOST:PORT"},
                              {"brokers: 'a:70000'", "HOST:PORT"}});
  expect_refusals(in_sink, {{"format: document, images: true", "no room for images"},
                            {"format: debezium, key: id", "key of its own"},
                            {"target: 'a b'", "a topic's name cannot"},
                            {"target: '_leafcutter-{collection}'", "reserved"},
                            {"target: " + std::string(250, 'a'), "249"},
                            {"target: all, tombstones: true", "same target"},
                            {"new_topics: {partitions: 0}", "partitions"},
                            {"deletes: soft", "holds no documents"}});
  expect_refusals(in_properties, {{"acks: 1", "sets the property acks itself"},
                                  {"topic.partitioner: random", "itself"},
                                  {"sasl.usrname: a", "did you mean \"sasl.username\""},
                                  {"sasl.jaas.config: a", "sasl.username and sasl.password"},
                                  {"sasl.password: a", "has no effect"}});
}

TEST(KafkaConfig, NoRefusalShowsAValue) {
  for (const std::string& file :
       {with_keys("brokers: 'ann:hunter2@a:1'"), in_properties("security.protocol: hunter2"),
        in_properties("sasl.password:hunter2"), in_properties("password: hunter2")}) {
    EXPECT_THAT(refusal(parse(file)), testing::AllOf(testing::StartsWith("etc/shop.yaml:3"),
                                                     testing::Not(testing::HasSubstr("hunter2"))));
  }
}

StoredClaim claim(std::uint64_t epoch, std::string scheme, std::vector<std::int32_t> parts) {
  return {.topic_id = "id",
          .scheme = std::move(scheme),
          .parts = std::move(parts),
          .epoch = epoch,
          .holder = std::to_string(epoch)};
}

TEST(KafkaClaims, OnlyAnOverlappingClaimOutranks) {
  const std::vector claims{claim(5, "workers", {0, 1}), claim(9, "workers", {2})};
  EXPECT_FALSE(is_outranked(claims[0], claims));
  EXPECT_FALSE(is_outranked(claim(6, "workers", {1}), claims));
  EXPECT_TRUE(is_outranked(claim(6, "workers", {1, 2}), claims));
  EXPECT_TRUE(is_outranked(claim(6, "of2", {1}), claims));
  StoredClaim twin = claims[0];
  twin.holder = "other";
  EXPECT_TRUE(is_outranked(twin, claims));
}

TEST(KafkaClaims, AClaimStaysUntilEachOfItsPartsHasALaterOne) {
  std::vector claims{claim(5, "workers", {0, 1}), claim(6, "workers", {1})};
  EXPECT_FALSE(is_obsolete(claims[0], claims));
  claims.push_back(claim(7, "workers", {0}));
  EXPECT_TRUE(is_obsolete(claims[0], claims));
}

TEST(KafkaClaims, APartHasNoEpochFromBeforeAnotherSchemeOrAnotherTopic) {
  std::vector claims{claim(3, "workers", {0}), claim(4, "", {0}), claim(5, "workers", {1})};
  const Share share{"workers", {0, 1}};
  const TargetState state = state_of(Tenancy::ours, claims, share, "id");
  EXPECT_THAT(state.part_epochs, ElementsAre(0, 5));
  EXPECT_EQ(state.epoch, 0);
  EXPECT_EQ(state.highest_epoch, 5);
  EXPECT_THAT(state_of(Tenancy::ours, claims, share, "new").part_epochs, ElementsAre(0, 0));
}

TEST(KafkaClaims, ATopicIsToAnUnclaimedPartWhatItWasToTheFirst) {
  std::vector claims{claim(5, "of2", {1})};
  EXPECT_EQ(state_of(Tenancy::ours, claims, {"of2", {2}}, "id").tenancy, Tenancy::ours);
  claims[0].began = Tenancy::adopted;
  EXPECT_EQ(state_of(Tenancy::ours, claims, {"of2", {2}}, "id").tenancy, Tenancy::adopted);
  claims[0].began = Tenancy::vacant;
  EXPECT_EQ(state_of(Tenancy::ours, claims, {"of2", {2}}, "id").tenancy, Tenancy::vacant);
  EXPECT_EQ(state_of(Tenancy::ours, claims, {"of2", {1}}, "id").tenancy, Tenancy::ours);
}

}  // namespace
}  // namespace leafcutter::config_test
