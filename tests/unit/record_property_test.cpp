#include <map>
#include <set>

#include "bson/identity.h"
#include "bson/json.h"
#include "unit/config_support.h"
#include "unit/random_bson.h"
#include "unit/record_fixture.h"

namespace leafcutter::formats {
namespace {

using bson::JsonForm;
using bson::OwnedDocument;
using bson::OwnedValue;
using bson::RandomBson;

constexpr std::array formats{LogFormat::event, LogFormat::document, LogFormat::debezium};
constexpr std::array readable{JsonForm::canonical, JsonForm::legacy, JsonForm::relaxed};
constexpr std::array forms{JsonForm::plain, JsonForm::relaxed, JsonForm::canonical,
                           JsonForm::legacy, JsonForm::simplified};

/// With every NaN as the usual one, since JSON has no other.
std::string with_one_nan(bson::Document document) {
  std::string bytes(document.bytes());
  for (const auto& [name, value, element] : document) {
    std::string_view part = value.bytes;
    if (value.type == bson::Type::code_with_scope) {
      part.remove_prefix(4 + bson::encoded_size(bson::Type::code, &part[4]));
    }
    const std::size_t at = part.data() - document.bytes().data();
    if (value.is_container() || value.type == bson::Type::code_with_scope) {
      bytes.replace(at, part.size(), with_one_nan(bson::Document(part)));
    } else if (value.type == bson::Type::float64 && std::isnan(bson::load<double>(&part.front()))) {
      bytes.replace(at, part.size(), bson::double_value(std::nan("")).view().bytes);
    }
  }
  return bytes;
}

class RecordProperty : public RecordFixture {
 protected:
  /// With a field that is spelt as a wrapper is, or nearly.
  void draw_document() {
    bson::Builder built(bson::Type::document);
    built.splice(random_.document_with_id(random_.id().view()).view()).open("like");
    for (std::size_t fields = 1 + random_.below(2); fields > 0; --fields) {
      const char* name = random_.pick({"$numberLong", "$date", "$symbol", "$code", "$scope",
                                       "$regex", "$options", "$minKey", "$oid", "$dates"});
      built.value(name, random_.value(1).view());
    }
    document_ = OwnedValue(built.finish().view().as_value());
    change_.document = document_.view().as_document();
    change_.id = document_.view()["_id"];
  }

  std::string key_of(const OwnedValue& id) {
    habit_ = habit_.settled_by(id.view(), log_).value_or(habit_);
    return record_key(id.view(), log_, habit_);
  }

  std::string key_of(const std::string& json) { return key_of(json_value(json)); }

  RandomBson random_{7};
};

TEST_F(RecordProperty, CanonicalGivesBackTheSameBytesAndTheOtherFormsTheSamePlainJson) {
  log_.tombstones = true;
  for (int round = 0; round < 3000; ++round) {
    draw_document();
    log_.format = formats.at(round % 3);
    for (const JsonForm form : readable) {
      log_.json = form;
      const Sent sent = send().at(0);
      const OwnedDocument event = read_back(*sent.value);
      ASSERT_EQ(bson::to_plain_json(event["fullDocument"]), bson::to_plain_json(document_.view()));
      ASSERT_TRUE(bson::same_id(id_of_record(sent.view(), log_)->view(), change_.id)) << sent.id;
      if (form != JsonForm::canonical) continue;
      ASSERT_EQ(event["fullDocument"].bytes, with_one_nan(*change_.document)) << *sent.value;
    }
  }
}

TEST_F(RecordProperty, WithTombstonesEqualIdsHaveOneKeyForGoodAndOthersNeverShareIt) {
  for (std::size_t topic = 0; topic < 200; ++topic) {
    log_ = {.format = topic % 22 == 1 ? LogFormat::debezium : LogFormat::event,
            .json = forms.at(topic % 5),
            .key = topic % 2 == 0 ? LogKey::id : LogKey::document_key,
            .tombstones = true};
    habit_ = {};
    std::map<std::string, std::string> keys;
    std::map<std::string, std::string> ids;
    const auto meet = [&](const OwnedValue& id) {
      const std::string key = key_of(id);
      const std::string same = bson::canonical_id(id.view());
      EXPECT_EQ(keys.emplace(same, key).first->second, key) << habit_.text;
      EXPECT_EQ(ids.emplace(key, same).first->second, same) << key << " under " << habit_.text;
      return key;
    };
    for (int round = 0; round < 100 && !HasFailure(); ++round) {
      const OwnedValue id = random_.id();
      // Strings that read like the id are the likeliest to collide with it.
      const std::string key = meet(id);
      meet(bson::string_value(key));
      const std::string plain = bson::to_plain_json(id.view());
      if (plain.starts_with('"')) meet(bson::string_value(plain.substr(1, plain.size() - 2)));
    }
  }
}

TEST_F(RecordProperty, IdsOfOneTypeHaveTheConnectorsKeysWithTombstonesToo) {
  const std::vector<std::vector<std::string>> collections{
      {"5", "-7", R"({"$numberLong": "5000000000"})"},
      {R"({"$numberLong": "5"})", R"({"$numberLong": "6"})"},
      {"5.0", "0.25", "1e300"},
      {R"("a")", R"("65a1b2c3d4e5f60718293a4b")", R"("5")", R"("")"},
      {R"({"$oid": "65a1b2c3d4e5f60718293a4b"})", R"({"$oid": "65a1b2c3d4e5f60718293a4c"})"},
      {R"({"$numberDecimal": "1.5"})", R"({"$numberDecimal": "100"})",
       R"({"$numberDecimal": "0.1"})"},
      {R"({"a": 1, "b": {"$numberLong": "2"}, "c": "x"})",
       R"({"a": 3, "b": {"$numberLong": "4"}, "c": "y"})"}};
  for (const auto& ids : collections) {
    for (std::size_t setting = 0; setting < 10; ++setting) {
      const LogConfig without{.json = forms.at(setting % 5),
                              .key = setting < 5 ? LogKey::id : LogKey::document_key};
      log_ = without;
      log_.tombstones = true;
      habit_ = {};
      for (const std::string& id : ids) {
        EXPECT_EQ(key_of(id), record_key(json_value(id).view(), without, {}));
      }
    }
  }
}

TEST_F(RecordProperty, AnIdOfASecondTypeIsConvertedOrTagged) {
  log_ = {.json = JsonForm::simplified, .key = LogKey::id, .tombstones = true};
  EXPECT_EQ(key_of("5"), "5");
  EXPECT_EQ(key_of("5.0"), "5");
  EXPECT_EQ(key_of(R"("5")"), "$string:5");
  log_.key = LogKey::document_key;
  habit_ = {};
  EXPECT_EQ(key_of(R"("a")"), R"({"_id": "a"})");
  EXPECT_EQ(key_of("5"), R"({"_id": 5})");
  EXPECT_EQ(key_of(R"({"$oid": "65a1b2c3d4e5f60718293a4b"})"),
            R"({"_id": {"$key": "$oid:65a1b2c3d4e5f60718293a4b"}})");
}

TEST_F(RecordProperty, AKeyGoesToThePartitionThatTheConnectorChose) {
  const std::map<std::string, int> chosen{
      {"100", 3},           {"the-last-write", 4},  {R"({"_id": 1})", 3},
      {R"({"id":"1"})", 5}, {R"({"_id": 101})", 0}, {R"({"_id": 3000})", 1}};
  for (const auto& [key, partition] : chosen) EXPECT_EQ(partition_of_key(key, 6), partition) << key;
}

TEST_F(RecordProperty, ADamagedRecordIsAWellFormedEventOrARejectThatQuotesNothing) {
  const Config config = config_test::parsed(config_test::users_with("exclude: [a.b], hash: [c]"));
  const Route ruled = must(make_route(config, config.sinks.at(0), {"shop", "users"}, {}));
  log_.images = Images::where_recorded;
  std::set<std::string> reasons;
  for (int round = 0; round < 9000; ++round) {
    log_.format = formats.at(round % 3);
    log_.json = readable.at(random_.below(3));
    given(Kind::update, "update", R"(, "updateDescription": {"updatedFields": {"a.b": 1, "c.0": 2},
        "removedFields": ["d"], "truncatedArrays": [{"field": "a", "newSize": 1}]})");
    draw_document();
    std::string text = value();
    for (std::size_t harms = 1 + random_.below(3); harms > 0 && !text.empty(); --harms) {
      const std::size_t at = random_.below(text.size());
      const std::string other = text.substr(random_.below(text.size()), random_.below(12));
      text.replace(at, random_.pick<std::size_t>({0, 1, 1, 4, text.size()}),
                   random_.pick<std::string>({"", other, random_.text(), "[", "}", "\"", "NaN"}));
    }
    std::string out;
    if (const Result<> outcome = append_event_of_record(text, log_, out); !outcome) {
      ASSERT_EQ(outcome.error().remedy, Remedy::reject);
      ASSERT_EQ(out, "");
      reasons.insert(outcome.error().text());
      continue;
    }
    ASSERT_TRUE(bson::Document::parse(out)) << text;
    LogChange again = change_;
    again.event = bson::Document(out);
    std::string passed_on;
    must(append_message(again, ruled, {.format = log_.format, .images = log_.images}, passed_on));
    ASSERT_TRUE(bson::Document::parse(passed_on)) << text;
  }
  // Reasons that quoted their records would be many.
  EXPECT_THAT(reasons.size(), testing::AllOf(testing::Gt(2U), testing::Lt(20U)));
}

}  // namespace
}  // namespace leafcutter::formats
