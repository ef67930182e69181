#include <fstream>
#include <map>
#include <random>

#include "bson/builder.h"
#include "bson/json_diff.h"
#include "clients/bigquery.h"
#include "clients/google_key.h"
#include "config/target.h"
#include "formats/message.h"
#include "formats/row_fields.h"
#include "sinks/bigquery/mark.h"
#include "sinks/bigquery/row_encoder.h"
#include "unit/config_support.h"
#include "unit/outcomes.h"
#include "unit/scratch_folder.h"

namespace leafcutter::config_test {
namespace {

using bigquery::Mark;
using testing::HasSubstr;
using testing::Not;

std::string warehouse_with(const std::string& keys) {
  return source_line + "collections: ['shop.*']\nsinks: {dwh: {type: bigquery, " + keys + "}}\n";
}

std::string dataset_with(const std::string& keys) {
  return warehouse_with("project: acme, dataset: mongo, " + keys);
}

TEST(BigQueryConfig, RefusesWhatCannotWork) {
  expect_refusals(warehouse_with, {{"dataset: mongo", "needs \"project\""},
                                   {"project: acme", "needs \"dataset\""},
                                   {"project: 'a`b', dataset: mongo", "only ASCII letters"},
                                   {"project: .., dataset: mongo", "only ASCII letters"},
                                   {"project: acme, dataset: acme.mongo", "write it like mongo"}});
  expect_refusals(dataset_with,
                  {{"endpoint: 'localhost:9050'", "{rest: localhost:9050, grpc: localhost:9060}"},
                   {"endpoint: {rest: 'a:1'}", "needs \"grpc\""},
                   {"endpoint: {rest: 'https://a:1', grpc: 'a:2'}", "without TLS"},
                   {"endpoint: {rest: 'a:1', grpc: 'a:70000'}", "host and port"},
                   {"endpoint: {rest: 'a:1', grpc: 'a:2'}, credentials: k", "no credentials"},
                   {"credentials: {private_key: x}", "not the key"},
                   {R"(credentials: '{"private_key": "x"}')", "not the key"},
                   {"credentials: " + std::string(3000, 'A'), "not the key"},
                   {"format: debezium", "unknown key"},
                   {"timeout: 0s", "above zero"}});
}

TEST(BigQueryConfig, DeletesSoftlyUnlessToldOtherwise) {
  EXPECT_EQ(parsed(dataset_with("")).sinks[0].deletes, Deletes::soft);
  EXPECT_EQ(parsed(dataset_with("deletes: hard")).sinks[0].deletes, Deletes::hard);
}

TEST(BigQueryConfig, SetsMemoryAsideForTheLibraries) {
  EXPECT_EQ(parsed(dataset_with("")).memory, 48 * mebibyte);
  EXPECT_EQ(parsed(dataset_with("") + "memory: 1GiB").memory, 1008 * mebibyte);
  EXPECT_EQ(parsed(dataset_with("") + "memory: 1MiB").memory, 768 * kibibyte);
}

TEST(BigQueryConfig, TakesAnEndpointAsEmulatorsPrintIt) {
  const Config config = parsed(dataset_with("endpoint: {rest: 'http://a:1/', grpc: '[::1]:2'}"));
  const BigQueryEndpoint endpoint = *std::get<BigQuerySinkConfig>(config.sinks[0].type).endpoint;
  EXPECT_EQ(endpoint.rest, "a:1");
  EXPECT_EQ(endpoint.grpc, "[::1]:2");
}

TEST(BigQueryConfig, GivesEveryCollectionALegalName) {
  const SinkConfig sink = parsed(dataset_with("")).sinks[0];
  EXPECT_EQ(must(target_name(sink, {"shop", "fs.files"})), "fs_files");
  EXPECT_EQ(must(target_name(sink, {"shop", "Order Items-2"})), "Order Items-2");
  EXPECT_EQ(must(target_name(sink, {"shop", "a`b\\c/d'"})), "a_b_c_d_");
  EXPECT_EQ(must(target_name(sink, {"shop", "Заказы€🐜\xff"})), "Заказы___");
}

TEST(GoogleKey, ABadFileOfDefaultCredentialsIsNamedAndNotQuoted) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "key.json";
  const auto outcome = [&] { return refusal(google_cloud::read_key({}, path.c_str())); };
  EXPECT_THAT(outcome(), HasSubstr("GOOGLE_APPLICATION_CREDENTIALS"));
  std::ofstream(path) << R"({"type": ["SECRET"]})";
  EXPECT_THAT(outcome(), testing::AllOf(HasSubstr("no readable file"), Not(HasSubstr("SECRET"))));
  std::ofstream(path) << "\xef\xbb\xbf"
                         R"({"type": "authorized_user"})";
  EXPECT_EQ(outcome(), "accepted");
}

TEST(BigQueryMark, LeavesTheRestOfADescriptionAlone) {
  Mark mark{"shop", "set", {{"shop", "line\nbreak"}, {{"shop", "old"}}, std::string(16, 'u')}};
  const std::string first = mark.put_into("Ours.") + "\nTheirs.";
  mark.keys = bson::KeyType::integer;
  const std::string second = mark.put_into(first);
  EXPECT_THAT(second, testing::MatchesRegex("Ours.\n\nleafcutter:[^\n]*\nTheirs."));

  const Mark read = must(Mark::read(second, "t")).value();
  EXPECT_EQ(read.source.name, mark.source.name);
  EXPECT_EQ(read.source.former_names, mark.source.former_names);
  EXPECT_EQ(read.source.uuid, mark.source.uuid);
  EXPECT_EQ(read.keys, bson::KeyType::integer);
}

TEST(BigQueryMark, IsNotMadeUpAndNotTakenFromALaterVersion) {
  EXPECT_FALSE(must(Mark::read("", "t")));
  EXPECT_FALSE(must(Mark::read("Fed by leafcutter: {see the wiki}", "t")));
  EXPECT_THAT(Mark::read(R"(leafcutter:{"format":2})", "t").error().text(), HasSubstr("newer"));
}

TEST(BigQueryErrors, QuoteOnlyWhatCannotBeAboutARow) {
  using google_cloud::Code;
  const auto text = [](Code code) { return bigquery::error_of({code, "X", "QUOTE"}, "t").text(); };
  EXPECT_THAT(text(Code::invalid_argument), Not(HasSubstr("QUOTE")));
  EXPECT_THAT(text(Code{13}), Not(HasSubstr("QUOTE")));
  EXPECT_THAT(text(Code::permission_denied), HasSubstr("QUOTE"));
}

TEST(JsonByValue, IgnoresWhatBigQueryDoesNotKeep) {
  using bson::by_value;
  EXPECT_EQ(by_value(R"({"b":[5.0,-0.0,1e+18,1e+19],"a":"\u00e9"})"),
            by_value(R"({"a": "é", "b": [5, 0, 1000000000000000000, 10000000000000000000]})"));
  EXPECT_NE(by_value(R"({"a":9007199254740993})"), by_value(R"({"a":9007199254740992})"));
  EXPECT_NE(by_value(R"({"a":[1,2]})"), by_value(R"({"a":[2,1]})"));
  EXPECT_NE(by_value(R"({"a":5})"), by_value(R"({"a":"5"})"));
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.at(0));
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
}

std::map<std::string_view, std::string> columns_of(std::string_view row) {
  std::map<std::string_view, std::string> columns;
  while (!row.empty()) {
    const std::uint64_t tag = take_varint(row);
    const std::uint64_t number = take_varint(row);
    const bool is_text = tag % 8 == 2;
    columns[formats::row::fields.at((tag / 8) - 1).name] =
        is_text ? std::string(row.substr(0, number)) : std::to_string(number);
    row.remove_prefix(is_text ? number : 0);
  }
  return columns;
}

std::map<std::string_view, std::string> row_of(const formats::LogChange& change,
                                               std::string_view only = {}) {
  const Config config = parsed(dataset_with("collections: {shop.users: {exclude: [pin]}}"));
  const Route route = must(make_route(config, config.sinks[0], {"shop", "users"}, {}));
  std::string values;
  must(formats::append_message(change, route, config.sinks[0].log, values));
  std::string rows;
  bigquery::append_row(bson::Document(values), bson::KeyType::string, WallTime(Duration(7)), rows,
                       only);
  std::string_view row = rows;
  EXPECT_EQ(take_varint(row), (1U << 3) | 2U);
  const std::uint64_t length = take_varint(row);
  EXPECT_EQ(length, row.size());
  return columns_of(row);
}

TEST(BigQueryRow, HoldsAChangeAfterTheRulesAndCanBeSpread) {
  const auto document = json(R"({"_id": 1, "pin": "SECRET", "n": 2})");
  const auto event = json(R"({"_id": {"_data": "TOKEN"}, "operationType": "update",
      "updateDescription": {"updatedFields": {"pin": "SECRET", "n": 2}}})");
  formats::LogChange change{.kind = formats::Kind::update,
                            .id = document["_id"],
                            .event = event.view(),
                            .document = document.view(),
                            .provenance = formats::Provenance::lookup,
                            .time = WallTime(Duration(5)),
                            .stamp = {3, 255}};
  auto row = row_of(change);
  EXPECT_EQ(row,
            (decltype(row){{"_id", "$int:1"},
                           {"operation", "update"},
                           {"source_time", "5000"},
                           {"stamp", "0000000000000003-00000000000000ff"},
                           {"change_id", row["change_id"]},
                           {"loaded_at", "7000"},
                           {"provenance", "lookup"},
                           {"document", R"({"_id":1,"n":2})"},
                           {"update_description", R"({"updatedFields":{"n":2},"removedFields":[],)"
                                                  R"("truncatedArrays":[]})"}}));

  auto spread = row_of(change, "update_description");
  EXPECT_FALSE(spread.contains("document") || spread.contains("provenance"));
  spread.merge(row_of(change, "document"));
  EXPECT_EQ(spread, row);

  change.stamp = {4, 1};
  change.document.reset();
  EXPECT_EQ(row_of(change)["change_id"], row["change_id"]);
  EXPECT_FALSE(row_of(change).contains("provenance"));
}

TEST(BigQueryRow, SpellsDoublesAsBigQueryPrintsThem) {
  const auto document = json(R"({"_id": 1, "a": [67.174118, 0.1, 5.0, -0.0, 1e300]})");
  EXPECT_EQ(row_of({.id = document["_id"], .document = document.view()})["document"],
            R"({"_id":1,"a":[67.17411800000001,0.1,5.0,-0.0,1e+300]})");
}

TEST(BigQueryRow, KeepsKeysAndDocumentsOfEveryLength) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    // Around the lengths at which a length takes one more byte.
    const auto length = [&] { return (std::size_t{1} << 7 * (random() % 2 + 1)) - random() % 30; };
    const std::string key(length(), 'k');
    const std::string text(round == 0 ? 3 * mebibyte : length(), 't');
    const auto id = bson::Builder().text("", key).finish();
    const auto document = bson::Builder().text("a", text).finish();
    auto row = row_of({.id = id[""], .document = document.view()});
    ASSERT_EQ(row["_id"], key);
    ASSERT_EQ(row["document"], R"({"a":")" + text + R"("})");
  }
}

}  // namespace
}  // namespace leafcutter::config_test
