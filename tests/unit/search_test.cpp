#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bson/from_json.h"
#include "bson/identity.h"
#include "bson/json.h"
#include "outcomes.h"
#include "random_bson.h"
#include "sinks/elasticsearch/keeper.h"
#include "sinks/elasticsearch/replies.h"
#include "sinks/elasticsearch/stored_form.h"

namespace leafcutter::search {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string text_of(const DocumentId& id) {
  std::string json = R"({"id":)";
  id.append_to(json);
  return std::string(bson::from_plain_json(json + '}').value()["id"].as_string());
}

TEST(DocumentIds, FitTheServerAndLeadBackToTheirOwnId) {
  bson::RandomBson random(1);
  for (const char* name : {"", "oid", "string", "int", "uuid", "binary0", "binary3"}) {
    const KeyForm form = KeyForm::named(name);
    EXPECT_EQ(form.name(), name);
    std::vector<bson::OwnedValue> ids{
        bson::string_value(""), bson::string_value("$sha256:00"),
        bson::string_value(std::string(513, 'x')), bson::string_value("\"\\\n"),
        json_value(R"({"$binary": {"base64": "ABEiM0RVZneImaq7zN3u/w==", "subType": "03"}})")};
    while (ids.size() < 2000) ids.push_back(random.id());
    for (const bson::OwnedValue& id : ids) {
      DocumentId spelt;
      ASSERT_TRUE(spelt.set(id.view(), form));
      const std::string text = text_of(spelt);
      ASSERT_TRUE(!text.empty() && text.size() <= 512) << text;
      const bson::OwnedValue back = id_of_document(text, spelt.unfit_key().value_or(""), form);
      ASSERT_TRUE(bson::same_id(back.view(), id.view())) << name << ' ' << text;
    }
  }
}

TEST(DocumentIds, OfOtherProgramsCanBeDeletedButNeverHitOurs) {
  const KeyForm integers{bson::KeyType::integer};
  for (const char* foreign : {"007", "text", "$sha256:00"}) {
    DocumentId id;
    ASSERT_TRUE(id.set(id_of_document(foreign, "7", integers).view(), integers));
    EXPECT_EQ(text_of(id), foreign);
  }
  EXPECT_FALSE(DocumentId().set(id_of_document("7", "", KeyForm()).view(), integers));
}

TEST(StoredForm, IsTheSameAfterBeingTakenApart) {
  bson::RandomBson random(2);
  StoredForm form(true);
  for (int round = 0; round < 3000; ++round) {
    bson::Builder built;
    built.int32("_id", 1).splice(random.document().view());
    built.int32(random.pick({"", " ", "%00", "%2E.", "_id", "__index", "deleted_at"}), 1);
    std::string stored;
    form.append(built.finish().view(), {"then", "key"}, stored);
    // A field that is really named a#2 is taken for a repeated a, so that rules on a reach it.
    if (bson::to_plain_json(bson::from_plain_json(stored)->view().as_value()) != stored) continue;
    const Restored restored = form.restore(stored);
    std::string again;
    form.append(restored.document.view(), {restored.deleted_at, "key"}, again);
    ASSERT_EQ(again, stored);
  }
}

TEST(StoredForm, OfAnotherProgramIsMarkedOnOneLine) {
  std::string lines;
  append_marked("{ \n}", "then", lines);
  append_marked("{\n\"a\": 1.50\n} ", "then", lines);
  EXPECT_EQ(lines, R"({"deleted_at":"then"}{ "a": 1.50,"deleted_at":"then"})");
}

TEST(Versions, RiseWithTheStampBeyond2038) {
  constexpr std::uint64_t year_2100 = 4'102'444'800;
  EXPECT_LT(version_of({year_2100, 1}, 0), version_of({year_2100, 2}, 0));
  EXPECT_LT(version_of({year_2100, 1'000'000'000}, 0), version_of({year_2100 + 60, 0}, 0));
  EXPECT_EQ(version_of({year_2100, 0}, INT64_MAX), INT64_MAX);
}

TEST(BulkReplies, OfElasticsearchNameTheFieldAndNeverTheValue) {
  std::string body = R"({"errors":true,"items":[{"delete":{"status":404}},
    {"index":{"error":{"type":"document_parsing_exception","reason":
      "[1:9] failed to parse field [n] of type [long]. Preview of field's value: 'hunter2'"},
      "status":400}},
    {"index":{"status":400,"error":{"type":"illegal_argument_exception","reason":
      "For input string: hunter2 failed to parse field [hunter2]"}}},
    {"index":{"status":429,"error":{"type":"es_rejected_execution_exception","reason":null}}},
    {"index":{"status":403,"error":{"type":"cluster_block_exception"}}},
    {"index":{"status":403,"error":{"type":"security_exception"}}}]})";
  const std::vector<ItemFault> faults = must(faults_of_bulk(body, 6));
  std::vector<Remedy> remedies;
  for (const ItemFault& fault : faults) {
    remedies.push_back(meaning_of(fault, "users").remedy);
    EXPECT_THAT(meaning_of(fault, "users").text(), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(remedies, ElementsAre(Remedy::reject, Remedy::reject, Remedy::retry, Remedy::retry,
                                    Remedy::halt));
  EXPECT_EQ(faults.front().item, 1U);
  EXPECT_THAT(meaning_of(faults.front(), "users").message, HasSubstr("field \"n\""));
}

TEST(BulkReplies, At429AreFinalOnlyIfTheRequestAloneExceedsTheLimit) {
  const auto remedy = [](std::string reason) {
    return meaning_of({.status = 429, .reason = std::move(reason)}, "users").remedy;
  };
  const std::string opening = "rejected execution of primary operation [all_bytes=900, ";
  EXPECT_EQ(remedy(opening + "primary_operation_bytes=101, max_primary_bytes=100]"),
            Remedy::reject);
  EXPECT_EQ(remedy(opening + "primary_operation_bytes=100, max_primary_bytes=100]"), Remedy::retry);
  EXPECT_EQ(remedy(opening + "primary_operation_bytes=101, max_primary_bytes="), Remedy::retry);
  EXPECT_EQ(remedy(opening), Remedy::retry);
  EXPECT_EQ(remedy("Request contains an operation of size [9] bytes"), Remedy::reject);
}

TEST(MgetReplies, NeverTakeAShardThatIsDownForAMissingDocument) {
  std::string whole = R"({"docs":[{"found":false},{"found":true,"_source":{"a":1e+300}}]})";
  EXPECT_THAT(must(sources_of_mget(whole, 2, "users")),
              ElementsAre(std::nullopt, R"({"a":1e+300})"));
  std::string down = R"({"docs":[{"error":{"type":"no_shard_available_action_exception"}}]})";
  EXPECT_EQ(must_fail(sources_of_mget(down, 1, "users")).remedy, Remedy::retry);
}

}  // namespace
}  // namespace leafcutter::search
