#include "bson/json.h"
#include "bson/key.h"
#include "unit/config_support.h"
#include "unit/record_fixture.h"

namespace leafcutter::formats {
namespace {

using bson::JsonForm;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

constexpr const char* an_update = R"(, "documentKey": {"_id": 1},
    "updateDescription": {"updatedFields": {"n": {"$numberLong": "2"}, "m": 3}, "removedFields": [],
    "truncatedArrays": [{"field": "list", "newSize": 4}], "disambiguatedPaths": {}},
    "fullDocumentBeforeChange": {"_id": 1})";

class Record : public RecordFixture {
 protected:
  void under(const std::string& rules) {
    const Config config = config_test::parsed(config_test::users_with(rules));
    route_ = must(make_route(config, config.sinks.at(0), {"shop", "users"}, {}));
  }

  /// As JSON Lines has it.
  std::string line(LogFormat format) {
    const std::string bytes = message({.format = format, .images = log_.images});
    return bson::to_plain_json(bson::Document(bytes).as_value());
  }
};

TEST_F(Record, AnEventHasTheConnectorsFieldsAndOursAreHeaders) {
  given(Kind::update, "update", an_update);
  change_.provenance = Provenance::lookup;
  const Sent sent = send().at(0);
  EXPECT_EQ(sent.key, R"({"_id": 1})");
  EXPECT_EQ(sent.value,
            R"({"_id": {"_data": "82AB"}, "operationType": "update", )"
            R"("clusterTime": {"$timestamp": {"t": 9, "i": 2}}, "wallTime": {"$date": 9001}, )"
            R"("fullDocument": {"_id": 1, "n": {"$numberLong": "2"}}, )"
            R"("ns": {"db": "shop", "coll": "users"}, "documentKey": {"_id": 1}, )"
            R"("updateDescription": {"updatedFields": {"n": {"$numberLong": "2"}, "m": 3}, )"
            R"("removedFields": [], "truncatedArrays": [{"field": "list", "newSize": 4}]}})");
  EXPECT_EQ(sent.stamp, "0000000000000003-00000000000000ff");
  EXPECT_EQ(sent.document, "lookup");
  EXPECT_EQ(sent.id, "");
}

TEST_F(Record, ACopyIsShapedAsTheConnectorsAndReadByDebeziumsConsumersAsASnapshot) {
  change_.provenance = Provenance::copy;
  EXPECT_EQ(value(), R"({"_id": {"_id": 1, "copyingData": true}, "operationType": "insert", )"
                     R"("documentKey": {"_id": 1}, )"
                     R"("fullDocument": {"_id": 1, "n": {"$numberLong": "2"}}, )"
                     R"("ns": {"db": "shop", "coll": "users"}})");
  log_.format = LogFormat::debezium;
  EXPECT_THAT(value(),
              AllOf(HasSubstr(R"("snapshot":"true")"), HasSubstr(R"("op":"r")"),
                    HasSubstr(R"("ord":-1,"lsid":null,"txnNumber":null,"wallTime":null)")));
}

TEST_F(Record, AShardKeyIsInTheKeyOnlyWithoutTombstonesAndAfterTheRules) {
  under("exclude: [pin]");
  given(Kind::insert, "insert", R"(, "documentKey": {"zone": "eu", "pin": "SECRET", "_id": 1})");
  EXPECT_EQ(send().at(0).key, R"({"zone": "eu", "_id": 1})");
  EXPECT_THAT(value(), AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr("82AB"))));
  log_.tombstones = true;
  EXPECT_EQ(send().at(0).key, R"({"_id": 1})");
}

TEST_F(Record, WithTombstonesEveryDeleteEndsInOne) {
  log_.tombstones = true;
  change_.kind = Kind::remove;
  for (const LogFormat format : {LogFormat::event, LogFormat::document, LogFormat::debezium}) {
    log_.format = format;
    const std::vector<Sent> sent = send();
    ASSERT_EQ(sent.size(), format == LogFormat::document ? 1 : 2);
    EXPECT_EQ(sent.back().value, std::nullopt);
    EXPECT_EQ(sent.back().key, record_key(change_.id, log_, habit_));
    EXPECT_EQ(sent.front().key, sent.back().key);
    EXPECT_EQ(id_of_record(sent.back().view(), log_), bson::OwnedValue(change_.id));
  }
}

TEST_F(Record, ADocumentTopicHasNothingForWhatHasNoDocument) {
  log_.format = LogFormat::document;
  document_ = json_value(R"({"_id": 1, "meta": 2})");
  change_.document = document_.view().as_document();
  given(Kind::insert, "insert");
  EXPECT_EQ(value(), R"({"_id": 1, "meta": 2})");
  change_.document.reset();
  for (const Kind kind : {Kind::update, Kind::remove, Kind::drop}) {
    given(kind, "update");
    EXPECT_THAT(send(), IsEmpty());
  }
}

TEST_F(Record, ADropIsKeyedByItsTokenAndNeverTakenForADocument) {
  log_.tombstones = true;
  given(Kind::drop, "drop");
  for (const LogKey key : {LogKey::document_key, LogKey::id}) {
    for (const JsonForm form : {JsonForm::plain, JsonForm::canonical, JsonForm::simplified}) {
      for (const LogFormat format : {LogFormat::event, LogFormat::document}) {
        log_ = {.format = format, .json = form, .is_keyed = true, .key = key, .tombstones = true};
        const Sent sent = send().at(0);
        EXPECT_THAT(sent.key, EndsWith(R"("82AB"}})"));
        EXPECT_EQ(sent.value.has_value(), format == LogFormat::event);
        EXPECT_EQ(id_of_record(sent.view(), log_), std::nullopt);
      }
    }
  }
  log_.format = LogFormat::debezium;
  EXPECT_THAT(send(), IsEmpty());
}

TEST_F(Record, ADocumentWhoseIdLooksLikeATokenIsOne) {
  log_.tombstones = true;
  const bson::OwnedValue id = json_value(R"({"_data": "82AB"})");
  change_.id = id.view();
  EXPECT_EQ(id_of_record(send().at(0).view(), log_), id);
}

TEST_F(Record, EachPartitionsDropAndResyncSayWhoseTheyAre) {
  given(Kind::drop, "drop");
  route_.share = Partition{2, 4}.share();
  const std::string key = send().at(0).key;
  EXPECT_THAT(value(), EndsWith(R"("partition": "2/4"})"));
  for (const LogFormat format : {LogFormat::event, LogFormat::document, LogFormat::debezium}) {
    EXPECT_THAT(line(format), EndsWith(R"("partition":"2/4"}})"));
  }
  route_.share = Partition{3, 4}.share();
  EXPECT_NE(send().at(0).key, key);

  change_ = {.kind = Kind::resync, .reason = "why"};
  log_.format = LogFormat::debezium;
  EXPECT_TRUE(send().at(0).is_resync);
  EXPECT_THAT(value(), EndsWith(R"("reason": "why", "partition": "3/4"})"));
  route_.share = {workers_scheme, {0, 3}};
  EXPECT_THAT(line(LogFormat::event), EndsWith(R"("topicPartitions":[0,3]}})"));
}

TEST_F(Record, AnEnvelopeIsDebeziums) {
  log_.format = LogFormat::debezium;
  log_.images = Images::required;
  given(Kind::update, "update", an_update + std::string(R"(, "lsid": {"id": 5}, "txnNumber": 7)"));
  EXPECT_EQ(send().at(0).key, R"({"id":"1"})");
  EXPECT_THAT(
      value(),
      AllOf(
          StartsWith(
              R"({"before":"{\"_id\": 1}","after":"{\"_id\": 1,\"n\": {\"$numberLong\": \"2\"}}",)"
              R"("updateDescription":{"removedFields":null,)"
              R"("updatedFields":"{\"n\": 2, \"m\": 3}",)"
              R"("truncatedArrays":[{"field":"list","size":4}]},"source":{"version":"leafcutter",)"
              R"("connector":"mongodb","name":"prod","ts_ms":9001,"snapshot":"false","db":"shop",)"
              R"("sequence":null,"ts_us":9001000,"ts_ns":9001000000,"collection":"users","ord":2,)"
              R"("lsid":"{\"id\": 5}","txnNumber":7,"wallTime":9001},"op":"u","ts_ms":)"),
          EndsWith(R"(,"transaction":null})")));
}

TEST_F(Record, TheRulesReachEveryPartOfAnEnvelope) {
  under("exclude: [pin], hash: [card]");
  log_.format = LogFormat::debezium;
  log_.images = Images::required;
  document_ = json_value(R"({"_id": 1, "pin": "SECRET"})");
  change_.document = document_.view().as_document();
  given(Kind::update, "update", R"(, "documentKey": {"pin": "SECRET", "_id": 1},
      "updateDescription": {"updatedFields": {"pin": "SECRET", "card.number": "SECRET"}},
      "fullDocumentBeforeChange": {"_id": 1, "card": "SECRET"})");
  for (const std::string& text : {value(), line(LogFormat::debezium)}) {
    EXPECT_THAT(text, AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr("82AB")),
                            HasSubstr(R"("withheldFields":["card"])")));
  }
}

TEST_F(Record, OutsideKafkaAnEnvelopesMetaHasItsKeyAndADropHasOnlyMeta) {
  given(Kind::remove, "delete");
  EXPECT_THAT(line(LogFormat::debezium),
              AllOf(HasSubstr(R"("op":"d")"), EndsWith(R"("key":{"id":"1"}}})")));
  given(Kind::drop, "drop");
  EXPECT_THAT(line(LogFormat::debezium),
              AllOf(StartsWith(R"({"meta":{)"), HasSubstr(R"("operationType":"drop")")));
}

TEST_F(Record, AnEventThatWasReadBackMakesTheSameRecordAgain) {
  log_.images = Images::required;
  for (const std::string key : {"", R"(, "documentKey": {"zone": 1, "_id": 1})"}) {
    given(Kind::update, "update", an_update + key);
    const std::string first = value();
    const bson::OwnedDocument event = read_back(first);
    change_.event = event.view();
    change_.order_key = "OFFSET";
    EXPECT_EQ(value(), first);
    change_.order_key = "ORDER";
  }
}

TEST_F(Record, AnEnvelopeReadsBackAsTheEventThatItStandsFor) {
  log_.format = LogFormat::debezium;
  log_.images = Images::required;
  given(Kind::update, "update", an_update);
  const bson::OwnedDocument event = read_back(value());
  EXPECT_EQ(bson::to_plain_json(event.view().as_value()),
            R"({"operationType":"update","wallTime":"1970-01-01T00:00:09.001Z",)"
            R"("fullDocument":{"_id":1,"n":2},"ns":{"db":"shop","coll":"users"},)"
            R"("updateDescription":{"updatedFields":{"n":2,"m":3},"removedFields":[],)"
            R"("truncatedArrays":[{"field":"list","newSize":4}]},)"
            R"("fullDocumentBeforeChange":{"_id":1}})");
  change_.event = event.view();
  EXPECT_THAT(line(LogFormat::event), StartsWith(R"({"_id":{"_data":"ORDER-)"));
}

TEST_F(Record, ARecordWithoutOurHeaderHasAnIdOnlyIfItsKeyIsAsOurs) {
  log_.tombstones = true;
  const auto id_of = [&](std::string_view key) { return id_of_record({.key = key}, log_).value(); };
  EXPECT_EQ(id_of(R"({"_id": "a"})"), json_value(R"("a")"));
  for (const std::string_view key :
       {"", "SECRET", R"({"_id":"a"})", R"({"zone": "SECRET", "_id": 1})", R"({"_id": [1]})"}) {
    const bson::OwnedValue id = id_of(key);
    EXPECT_TRUE(bson::foreign_key_of(id.view())) << key;
    EXPECT_THAT(std::string(id.view().bytes), Not(HasSubstr("SECRET")));
    EXPECT_NE(id, id_of("another"));
    change_ = {.kind = Kind::remove, .id = id.view()};
    EXPECT_THAT(send(), IsEmpty());
  }
  log_.format = LogFormat::debezium;
  EXPECT_EQ(id_of(R"({"id":"\"a\""})"), json_value(R"("a")"));
}

}  // namespace
}  // namespace leafcutter::formats
