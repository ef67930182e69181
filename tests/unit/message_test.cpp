#include "formats/message.h"

#include <set>

#include "bson/json.h"
#include "unit/config_support.h"
#include "unit/outcomes.h"

namespace leafcutter::config_test {
namespace {

using formats::Kind;
using formats::LogChange;
using formats::Provenance;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The JSON in this file is written with single quotes.
bson::OwnedDocument loose(std::string text) {
  std::ranges::replace(text, '\'', '"');
  return json(text);
}

std::string shown(bson::Value value) {
  std::string text = bson::to_plain_json(value);
  std::ranges::replace(text, '"', '\'');
  return text;
}

class Message : public testing::Test {
 protected:
  void given(Kind kind, const std::string& operation, const std::string& more = "",
             const std::string& key = "{'_id': 1}") {
    event_ = loose("{'_id': {'_data': 'TOKEN'}, 'operationType': '" + operation +
                   "', 'ns': {'db': 'shop', 'coll': 'users'}, 'documentKey': " + key + more + "}");
    change_.kind = kind;
    change_.event = event_.view();
  }

  Result<bson::OwnedDocument> attempt(const std::string& rules = "") {
    const Config config = parsed(users_with(rules));
    std::string out;
    LC_TRY(formats::append_message(
        change_, must(make_route(config, config.sinks.at(0), {"shop", "users"}, {})), log_, out));
    return out.empty() ? bson::OwnedDocument() : bson::OwnedDocument(out);
  }

  std::string text(const std::string& rules = "") {
    return shown(must(attempt(rules)).view().as_value());
  }

  std::string field(std::string_view name, const std::string& rules = "") {
    return shown(must(attempt(rules))[name]);
  }

  std::string described(const std::string& rules, const std::string& description) {
    given(Kind::update, "update", ", 'updateDescription': " + description);
    return field("updateDescription", rules);
  }

  bson::OwnedDocument event_;
  bson::OwnedDocument document_ = loose("{'_id': 1, 'pin': 'SECRET', 'n': 2}");
  LogChange change_{.id = document_["_id"],
                    .order_key = "ORDER",
                    .document = document_.view(),
                    .stamp = {.epoch = 3, .counter = 255}};
  LogConfig log_;
};

TEST_F(Message, AnEventHasOnlyKnownFieldsAndTheRulesReachThemAll) {
  log_.images = Images::required;
  given(Kind::update, "update",
        ", 'fullDocumentBeforeChange': {'_id': 1, 'pin': 'SECRET'}, 'novelty': 'SECRET',"
        " 'updateDescription': {'updatedFields': {'pin': 'SECRET', 'n': 2}, 'novelty': 'SECRET'}");
  EXPECT_EQ(text("exclude: [pin]"),
            "{'_id':{'_data':'TOKEN'},'operationType':'update',"
            "'wallTime':'1970-01-01T00:00:00.000Z','fullDocument':{'_id':1,'n':2},"
            "'ns':{'db':'shop','coll':'users'},'documentKey':{'_id':1},"
            "'updateDescription':{'updatedFields':{'n':2},'removedFields':[],'truncatedArrays':[]},"
            "'fullDocumentBeforeChange':{'_id':1},"
            "'meta':{'stamp':'0000000000000003-00000000000000ff','document':'exact'}}");
}

TEST_F(Message, AnImageLeavesOnlyWhereItIsAskedFor) {
  given(Kind::remove, "delete", ", 'fullDocumentBeforeChange': {'_id': 1}");
  EXPECT_THAT(text(), Not(HasSubstr("fullDocument")));
}

TEST_F(Message, ARequiredImageThatIsMissingHaltsAndNamesTheCure) {
  log_.images = Images::required;
  given(Kind::replace, "replace", ", 'fullDocumentBeforeChange': null");
  EXPECT_THAT(must_fail(attempt()).text(),
              AllOf(HasSubstr("before it"), HasSubstr(R"(collMod: "users")")));
  given(Kind::update, "update", ", 'fullDocumentBeforeChange': {'_id': 1}");
  change_.provenance = Provenance::lookup;
  EXPECT_THAT(must_fail(attempt()).text(), HasSubstr("after it"));
  given(Kind::replace, "delete");
  EXPECT_TRUE(attempt());
}

TEST_F(Message, AShardKeyFollowsTheRulesAndKeepsTheTokenIn) {
  given(Kind::insert, "insert", "", "{'pin': 'SECRET', 'a.b': 5, 'h.x': 'SECRET', '_id': 1}");
  const std::string rules = "include: [a, h], hash: [h], rename: {a.b: a.c}";
  EXPECT_EQ(field("documentKey", rules), "{'a.c':5,'_id':1}");
  EXPECT_THAT(text(rules), AllOf(Not(HasSubstr("TOKEN")), HasSubstr("'_data':'ORDER-")));
}

TEST_F(Message, UnderWhereNoDescriptionImageOrShardKeyLeaves) {
  log_.images = Images::where_recorded;
  given(Kind::update, "update",
        ", 'updateDescription': {'updatedFields': {'x': 'RAW'}},"
        " 'fullDocumentBeforeChange': {'x': 'RAW'}",
        "{'x': 'RAW', '_id': 1}");
  EXPECT_THAT(text("where: {n: 2}"), Not(HasSubstr("RAW")));
}

TEST_F(Message, AnIdIsTheSameOnARepeatAndDiffersBetweenMessages) {
  std::set<std::string> ids;
  const auto expect_new_and_stable = [&] {
    const std::string id = field("_id", "exclude: [pin]");
    EXPECT_TRUE(ids.insert(id).second) << id;
    ++change_.stamp.epoch;
    EXPECT_EQ(field("_id", "exclude: [pin]"), id);
  };
  for (const std::string key : {"{'_id': 1}", "{'zone': 1, '_id': 1}"}) {
    change_.order_key = key;
    for (const Kind kind : {Kind::remove, Kind::replace}) {
      given(kind, "delete", "", key);
      expect_new_and_stable();
    }
  }
  change_ = {.id = change_.id, .order_key = "COPY", .provenance = Provenance::copy};
  for (const std::string text : {"{'_id': 1, 'n': 1}", "{'_id': 1, 'n': 2}"}) {
    event_ = loose(text);
    change_.document = event_.view();
    expect_new_and_stable();
  }
  change_.document = document_.view();
  EXPECT_TRUE(ids.contains(field("_id", "exclude: [pin]"))) << "it depends on an excluded value";
}

TEST_F(Message, AnUpdateOfADocumentThatIsGoneIsNullAsAnEventAndNothingAsADocument) {
  given(Kind::update, "update");
  change_.document.reset();
  EXPECT_THAT(text(), HasSubstr("'fullDocument':null"));
  log_.format = LogFormat::document;
  EXPECT_EQ(text(), "{}");
}

TEST_F(Message, ADocumentsOwnMetaMovesIntoOurs) {
  log_.format = LogFormat::document;
  given(Kind::insert, "insert");
  const bson::OwnedDocument own = loose("{'_id': 1, 'meta': {'stamp': 5}, 'n': 2}");
  change_.document = own.view();
  EXPECT_EQ(text(),
            "{'_id':1,'n':2,'meta':{'stamp':'0000000000000003-00000000000000ff','document':'exact',"
            "'_id':{'_data':'TOKEN'},'operationType':'insert',"
            "'wallTime':'1970-01-01T00:00:00.000Z','ns':{'db':'shop','coll':'users'},"
            "'shadowed':{'stamp':5}}}");
}

TEST_F(Message, EveryPartOfADescriptionFollowsARename) {
  EXPECT_EQ(described("rename: {a: b, a.x: a.y}",
                      "{'updatedFields': {'a.0.x': 1, 'a.1.x.7': 2}, 'removedFields': ['a.2.x'],"
                      " 'truncatedArrays': [{'field': 'a', 'newSize': 3}],"
                      " 'disambiguatedPaths': {'a.1.x.7': ['a', 1, 'x', '7']}}"),
            "{'updatedFields':{'b.0.y':1,'b.1.y.7':2},'removedFields':['b.2.y'],"
            "'truncatedArrays':[{'field':'b','newSize':3}],"
            "'disambiguatedPaths':{'b.1.y.7':['b',1,'y','7']}}");
}

TEST_F(Message, NotEvenTheNamesBelowARestrictedFieldLeave) {
  EXPECT_EQ(described("exclude: [a], hash: [h]",
                      "{'updatedFields': {'a.SECRET': 1, 'h.SECRET': 1},"
                      " 'removedFields': ['a.SECRET.7', 'h.SECRET.7'],"
                      " 'truncatedArrays': [{'field': 'h.SECRET.x', 'newSize': 1}],"
                      " 'disambiguatedPaths': {'a.SECRET.7': ['a', 'SECRET', '7'],"
                      " 'h.SECRET.7': ['h', 'SECRET', '7']}}"),
            "{'updatedFields':{},'removedFields':[],'truncatedArrays':[],'disambiguatedPaths':{},"
            "'withheldFields':['h']}");
}

TEST_F(Message, APathThatCouldBeANameIsWithheldUnlessTheServerSaysThatItIsNone) {
  const std::string updated = "{'updatedFields': {'a.b': 1}";
  EXPECT_THAT(described("include: [a]", updated + ", 'disambiguatedPaths': {}}"),
              HasSubstr("{'a.b':1}"));
  EXPECT_THAT(described("include: [a]", updated + "}"),
              AllOf(Not(HasSubstr("a.b")), HasSubstr("'withheldFields':['a']")));
  EXPECT_THAT(described("include: [a]", updated + ", 'disambiguatedPaths': {'a.b': ['a']}}"),
              Not(HasSubstr("a.b")));
}

}  // namespace
}  // namespace leafcutter::config_test
