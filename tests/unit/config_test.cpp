#include <filesystem>
#include <fstream>

#include "unit/config_support.h"

namespace leafcutter::config_test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

std::string as_it_is(const std::string& text) { return text; }
std::string on_line_4(const std::string& text) { return minimal + text + "\n"; }
std::string in_source(const std::string& keys) {
  return "source: {uri: 'mongodb://a', " + keys + "}\ncollections: [shop.users]\n" + sinks_line;
}
std::string in_sink(const std::string& keys) { return file_with("shop.users: {}", keys); }
std::string as_sinks(const std::string& sinks) {
  return source_line + "collections: [shop.users, crm.Users]\nsinks: {" + sinks + "}\n";
}

TEST(Config, WhatIsLeftOutHasItsDefault) {
  const Config config = parsed(minimal);
  EXPECT_EQ(config.name, "shop");
  EXPECT_EQ(config.state.path, "etc/shop-state.db");
  EXPECT_EQ(config.memory, 64 * mebibyte);
  EXPECT_TRUE(config.source.copies());
  const SinkConfig& sink = config.sinks.at(0);
  EXPECT_EQ(std::get<SqliteSinkConfig>(sink.type).path, "etc/copy.db");
  EXPECT_EQ(sink.target, "{collection}");
  EXPECT_EQ(sink.deletes, Deletes::hard);
  EXPECT_TRUE(sink.operations.all());
  EXPECT_FALSE(sink.adopt);
}

TEST(Config, EveryKeyReachesItsValue) {
  const Config config = parsed(R"(name: live
source:
  uri: ${URI}
  reader: change_stream
  start: now
  batch: ${TEN}
collections:
  shop.orders:
  "shop.events_*": {optional: true}
hash_key: ${KEY}
sinks:
  analytics:
    type: mongodb
    uri: mongodb+srv://copy
    indexes: ${UNSET:-false}
    target: ${UNSET:-copy.{db}_{collection}}
    collections: [shop.orders]
    deletes: soft
    on_drop: keep
    on_reject: stop
    operations: [insert, delete]
    adopt: yes
    batch: {documents: 7, bytes: "${TEN} kB", linger: 1.5s}
state: /var/state.db
memory: 1.5GiB
http: off
)");
  EXPECT_EQ(config.name, "live");
  EXPECT_EQ(config.source.uri, "mongodb://ann:hunter2@db");
  EXPECT_EQ(config.source.uri_location.text(), "etc/shop.yaml:3");
  EXPECT_TRUE(config.source.starts_now);
  EXPECT_EQ(config.source.batch, 10);
  EXPECT_TRUE(config.collections.at(1).optional);
  EXPECT_EQ(config.hash_key, "hunter2");
  EXPECT_EQ(config.state.path, "/var/state.db");
  EXPECT_EQ(config.memory, 1536 * mebibyte);
  const SinkConfig& sink = config.sinks.at(0);
  EXPECT_FALSE(std::get<MongoSinkConfig>(sink.type).indexes);
  EXPECT_EQ(sink.target, "copy.{db}_{collection}");
  EXPECT_EQ(sink.collections.at(0).pattern.parts.text(), "shop.orders");
  EXPECT_EQ(sink.deletes, Deletes::soft);
  EXPECT_EQ(sink.on_drop, OnDrop::keep);
  EXPECT_EQ(sink.on_reject, OnReject::stop);
  EXPECT_TRUE(sink.operations.insert && sink.operations.remove && sink.adopt);
  EXPECT_FALSE(sink.operations.update || sink.operations.replace);
  EXPECT_EQ(sink.batch.documents, 7);
  EXPECT_EQ(sink.batch.bytes, 10'000);
  EXPECT_EQ(sink.batch.linger, 1500ms);
}

TEST(Config, VariablesAreReplacedOnceAndAfterParsing) {
  for (const Case& one : std::initializer_list<Case>{{"a${TEN}b${TEN}", "a10b10"},
                                                     {"${ODD}", "a: [${TEN} # b"},
                                                     {"${EMPTY:-x}", "x"},
                                                     {"${UNSET:-${TEN}}", "10"},
                                                     {"${TEN:-${UNSET}}", "10"},
                                                     {"$${TEN} $$x $TEN", "${TEN} $$x $TEN"}}) {
    EXPECT_EQ(parsed(on_line_4("hash_key: " + one.given)).hash_key, one.expected);
  }
}

TEST(Config, StartTakesATimeOrAToken) {
  const ClusterTime noon = ClusterTime::at(1'769'860'800, 0);
  for (const char* time : {"2026-01-31T12:00:00Z", "2026-01-31T12:00:00.999Z", "2026-01-31 12:00Z",
                           "2026-01-31T13:30:00+01:30", "2026-01-31T07:00:00-0500"}) {
    EXPECT_EQ(parsed(in_source(std::string("start: ") + time)).source.starts_at, Position{noon});
  }
  const Position position{ClusterTime::at(0x697DEEC0, 2), "82697DEEC0000000022B04"};
  for (const char* token : {"82697DEEC0000000022B04", "{_data: 82697deec0000000022b04}",
                            R"('{"_data": "82697DEEC0000000022B04"}')"}) {
    EXPECT_EQ(parsed(in_source(std::string("start: ") + token)).source.starts_at, position);
  }
  expect_refusals(in_source, {{"start: 2026-01-31T12:00:00", "with its zone"},
                              {"start: 2026-02-30", "must be copy, now"},
                              {"start: 01-02-2026", "must be copy, now"},
                              {"start: 1969-01-01", "after 1970"},
                              {"start: 82ZZ", "resume token"}});
}

TEST(Config, FilesAreReadAsEditorsSaveThem) {
  std::string crlf;
  std::string utf16 = "\xff\xfe";
  for (const char c : minimal) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const std::string as_json =
      "{\n\t\"source\":{\"uri\":\"mongodb:\\/\\/"
      "source\"},\n\t\"collections\":{\"shop.users\":null},"
      "\"sinks\":{\"copy\":{\"type\":\"sqlite\",\"path\":\"copy.db\"}}}";
  for (const std::string& text :
       {"\xef\xbb\xbf" + minimal, crlf, utf16, as_json, "---\n" + minimal + "---\n"}) {
    const Config config = parsed(text);
    EXPECT_EQ(config.source.uri, "mongodb://source");
    EXPECT_EQ(config.collections.at(0).pattern.parts.text(), "shop.users");
  }
}

TEST(Config, AKeyBesideAMergeOutranksTheMergedOne) {
  const Config config = parsed(
      file_with("shop.a: &rules {exclude: [x], hash: [y]}, shop.b: {hash: [z], <<: *rules}"));
  EXPECT_EQ(config.collections.at(1).exclude.at(0).path, "x");
  EXPECT_EQ(config.collections.at(1).hash.at(0).path, "z");
}

TEST(Config, AMistakeIsNamedWithItsLineAndRemedy) {
  EXPECT_EQ(
      refusal(parse(users_with("exlude: [a]"))),
      R"(etc/shop.yaml:3: unknown key "exlude" in collection shop.users; did you mean "exclude"?)");
  expect_refusals(on_line_4, {{"hashKey: a", R"(:4: unknown key "hashKey" in the file; did you)"},
                              {"colour: red", R"(unknown key "colour" in the file; its keys are)"},
                              {"source: {}", ":4: duplicate key, first given on line 1"},
                              {"---\nname: b", ":5: the file holds more than one YAML document"},
                              {"memory: 64", "a size from 1MiB to 1TiB"},
                              {"memory: 64 apples", "like 64MiB"},
                              {"memory: -2MiB", "a size"},
                              {"memory: nanMiB", "a size"},
                              {"name: [a]", R"("name" must be text)"},
                              {"name: a/b", "name is not allowed"},
                              {"name: ${EMPTY}", "has an empty value"},
                              {"name: ${UNSET}", ":4: the environment variable UNSET is not set"},
                              {"name: ${TEN", "is not closed"},
                              {"name: ${TEN:5}", "is malformed"},
                              {"${TEN}: 1", "in values only"},
                              {"name:\u00a0a: b", ":4: this holds a no-break space"},
                              {"name: caf\xe9", "save the file as UTF-8"},
                              {"state: ./x/../copy.db", "is the state file"},
                              {"state: ~/state.db", "${HOME}"}});
  expect_refusals(in_sink, {{"deletes: sfot", R"(hard, soft, ignore; did you mean "soft"?)"},
                            {"adopt: maybe", "true or false"},
                            {"operations: insert", "must be a list"},
                            {"operations: []", "is empty"},
                            {"batch: 5", "must be a map"},
                            {"batch: {documents: 0}", "from 1 to"},
                            {"batch: {documents: 1.5}", "whole number"},
                            {"batch: {bytes: 0}", "from 1B"},
                            {"batch: {linger: 200}", "like 200ms"},
                            {"indexes: false", R"(unknown key "indexes" in sink copy)"},
                            {"collections: []", "at least one"},
                            {"collections: [shop.user]", R"(did you mean "shop.users"?)"},
                            {"target: {collection}", "in quotes"},
                            {"target: '{table}'", "unknown placeholder"}});
  expect_refusals(as_it_is, {{"", ":1: the file must be a map"},
                             {source_line, R"(needs "collections")"},
                             {"source: {uri: localhost}", "start it with mongodb://"},
                             {"source: {uri: ${URI}}", "in quotes"},
                             {"collections:\n  *.users: {}", "starts with * or &"},
                             {file_with("users: {}"), "database.collection"},
                             {file_with("admin.users: {}"), "cannot be mirrored"},
                             {as_sinks("a: {tpye: sqlite}"), R"(did you mean "type"?)"},
                             {as_sinks("a: {type: sqlite}"), R"(sink a needs "path")"},
                             {as_sinks("type: sqlite"), "under a name"}});
}

TEST(Config, WhatIsNotBuiltIsRefusedAsSuch) {
  expect_refusals(as_it_is, {{on_line_4("http: 127.0.0.1:9464"), "this version has no HTTP"},
                             {in_source("reader: oplog"), "this version has no oplog"}});
}

TEST(Config, AWorkersSourceHasKeysOfItsOwn) {
  const auto worker = [](const std::string& keys) {
    return "source: {type: kafka, brokers: 'a:1', " + keys + "}\n" + sinks_line;
  };
  EXPECT_EQ(parsed(worker("topics: shop.users")).source.kafka->group, "shop");
  expect_refusals(worker, {{"group: g", R"(needs "topics")"},
                           {"topics: []", "is empty"},
                           {"topics: ['^shop.+']", "* matches any run"},
                           {"topics: [a], start: now", R"(unknown key "start")"}});
  expect_refusals(as_it_is, {{in_source("brokers: 'a:1'"), "add type: kafka"}});
}

TEST(Config, WhatIsForLogsIsRefusedElsewhere) {
  expect_refusals(as_it_is, {{in_source("match: {a: 1}"), "is for logs only"},
                             {in_source("match: {$or: [{fullDocument.a: 1}]}"), R"(with "where")"},
                             {in_source("match: {$expr: $fullDocument.a}"), R"(with "where")"},
                             {in_sink("images: true"), "for sinks that log"},
                             {as_sinks("a: {type: jsonl, path: a, deletes: soft}"), "use hard"},
                             {as_sinks("a: {type: jsonl, path: a, format: document, images: true}"),
                              "no room for images"},
                             {as_sinks("a: {type: jsonl, path: a}, b: {type: jsonl, path: ./a}"),
                              "write to the same place"}});
}

TEST(Config, TargetsMustBeLegalAndDistinct) {
  const auto mongodb = [](const std::string& target) {
    return as_sinks("a: {type: mongodb, uri: 'mongodb://b', target: '" + target + "'}");
  };
  expect_refusals(mongodb, {{"{collection}", "legal database.collection"},
                            {"a b.{collection}", "legal database.collection"},
                            {"local.{collection}", "outside admin"},
                            {"{db}.system.{collection}", "outside admin"},
                            {"{db}._leafcutter", "outside admin"},
                            {"copy.all", R"(have the same target "copy.all")"}});
  EXPECT_TRUE(parse(mongodb("copy.{collection}")));
  expect_refusals(as_sinks, {{"a: {type: sqlite, path: a.db}", "have the same target"},
                             {"a: {type: sqlite, path: a.db, target: 'SQLite_{db}'}", "sqlite_"},
                             {"a: &a {type: sqlite, path: a.db, target: '{db}'}, b: *a",
                              "have the same target"}});
}

TEST(Config, NoMessageQuotesASecretWhereverItWasTyped) {
  const std::string uri = "mongodb://ann:hunter2@db.example/shop";
  for (const std::string& text : std::initializer_list<std::string>{
           uri,
           "source: " + uri,
           "source:\n  uri:" + uri + "\n",
           "source: {uri:" + uri + "}",
           "source: {uri: 'mongo://ann:hunter2@db'}",
           "source: {uri: [" + uri + "]}",
           "source: {uri: mongodb://ann:a,hunter2@db}",
           std::string("source: {").append(uri).append(": 1, ").append(uri).append(": 2}"),
           on_line_4("hash_key: *hunter2"),
           on_line_4("hash_key: !hunter2"),
           on_line_4("hash_key: {hunter2}"),
           on_line_4("hash_key: a${hunter2}"),
           on_line_4("hash_key: ${" + uri + "}"),
           on_line_4("hash_key hunter2: a"),
           on_line_4("hash_key:\nhunter2:"),
           on_line_4("memory: ${KEY}"),
           on_line_4("name: ${URI}"),
           "%YAML hunter2\n---\n" + minimal,
           in_source("start: '${URI}'"),
           in_sink("deletes: '${KEY}'"),
           in_sink("collections: ['${URI}']"),
           as_sinks("'" + uri + "': {}"),
           as_sinks("a: {type: '${URI}'}"),
           as_sinks("a: {type: sqlite, path: '${URI}'}"),
           as_sinks("a: {type: mongodb, uri: '${URI}', target: '${URI}'}"),
       }) {
    const std::string message = refusal(parse(text));
    EXPECT_THAT(message, testing::StartsWith("etc/shop.yaml:")) << text;
    EXPECT_THAT(message, Not(HasSubstr("hunter2"))) << text;
  }
}

TEST(Config, FilesThatWouldExhaustMemoryOrStackAreRefused) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 60; ++level) {
    const std::string alias = "*a" + std::to_string(level - 1);
    const std::string name = "a" + std::to_string(level);
    bomb.append(name).append(": &").append(name).append(" [").append(alias).append(", ");
    bomb.append(alias).append("]\n");
  }
  expect_refusals(as_it_is, {{bomb, "once its aliases are expanded"},
                             {"a: &a [*a]", "inside its own anchor"},
                             {std::string(1000, '[') + std::string(1000, ']'), "nested more than"},
                             {std::string(mebibyte + 1, '#'), "larger than 1MiB"},
                             {",", "more than one"}});
}

TEST(Config, LoadingSaysWhyAFileCannotBeRead) {
  const std::filesystem::path folder = testing::TempDir();
  const std::filesystem::path file = folder / "leafcutter-config-test.yaml";
  std::ofstream(file) << minimal;
  EXPECT_EQ(load_config(file).value().state.path, folder / "leafcutter-config-test-state.db");
  std::filesystem::remove(file);
  EXPECT_THAT(refusal(load_config(file)), HasSubstr("No such file"));
  EXPECT_THAT(refusal(load_config(folder)), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace leafcutter::config_test
