#include <fmt/format.h>
#include <fmt/ranges.h>

#include "dbt/inference.h"
#include "dbt/project.h"
#include "dbt/quoting.h"
#include "unit/config_support.h"
#include "unit/random_bson.h"

namespace leafcutter::dbt {
namespace {

using testing::HasSubstr;

/// Like `a:string b.c:json list[:integer]`.
std::string outline(const Layout& layout) {
  std::vector<std::string> parts;
  parts.reserve(layout.columns.size() + layout.arrays.size());
  for (const auto& [path, type] : layout.columns) {
    parts.push_back(fmt::format("{}:{}", fmt::join(path, "."), name_of(type)));
  }
  for (const Layout& array : layout.arrays) {
    parts.push_back(fmt::format("{}[{}]", fmt::join(array.path, "."), outline(array)));
  }
  return fmt::to_string(fmt::join(parts, " "));
}

Layout layout_of(const std::vector<std::string>& documents) {
  std::vector<bson::OwnedDocument> sample;
  sample.reserve(documents.size());
  for (const std::string& each : documents) sample.push_back(config_test::json(each));
  return infer_layout(sample);
}

std::string inferred(const std::vector<std::string>& documents) {
  return outline(layout_of(documents));
}

Config warehouse_with(const std::string& keys) {
  return config_test::parsed(config_test::source_line + "collections: ['*.*']\n" +
                             "sinks: {w: {type: bigquery, project: p, dataset: d, " + keys + "}}");
}

Subject subject_of(const Config& config, const Namespace& name, Layout layout = {}) {
  return {make_route(config, config.sinks.at(0), name, {}).value(), std::move(layout)};
}

Files written(const Files& wanted) {
  Files files;
  const auto steps = plan_files(wanted, {});
  for (const FileStep& step : steps.value()) files[step.path] = step.text;
  return files;
}

Step step_for(const Files& wanted, const Files& present) {
  return plan_files(wanted, present).value().back().step;
}

TEST(Inference, MixedValuesGetATypeThatShowsThemAll) {
  EXPECT_EQ(inferred({R"({"a": 1, "b": 1, "c": {"$date": "2026-01-31T00:00:00Z"}, "d": null})",
                      R"({"a": 1.5, "b": "1", "c": "soon", "d": true, "e": null})"}),
            "a:number b:json c:string d:boolean");
  EXPECT_EQ(inferred({R"({"a": "x"})", R"({"a": {"b": 1}})", R"({"a": [1]})"}),
            "a:string a.b:integer a[:integer]");
}

TEST(Inference, OnlyACompoundIdGivesColumns) {
  EXPECT_EQ(inferred({R"({"_id": 1, "a": [{"_id": 2}]})"}), "a[_id:integer]");
  EXPECT_EQ(inferred({R"({"_id": {"day": 1}})"}), "_id.day:integer");
}

TEST(Inference, NamesThatAreDataGiveNoColumns) {
  EXPECT_EQ(inferred({R"({"a": {"ann@example.com": 1, "65a1b2c3d4e5f60718293a4b": 1, "2026-01": 1,
                                "line2": 1, "@type": 1}})"}),
            "a:json a.line2:integer a.@type:integer");
  EXPECT_EQ(inferred({R"({"a": {"ann": 1}})", R"({"a": {"bo": 1}})", R"({"a": {"cy": 1}})"}),
            "a:json");
  std::vector<std::string> votes(100);
  for (int user = 0; user < 100; ++user) {
    votes[user] = fmt::format(R"({{"own{}": 1, "by": {{"user{}": 1}}}})", user, user / 2);
  }
  EXPECT_EQ(inferred(votes), "by:json");
}

TEST(Inference, WhatIsTooDeepStaysJson) {
  EXPECT_EQ(inferred({R"({"a": {"b": {"c": {"d": {"e": {"f": 1}}}}}, "g": [[[[1]]]]})"}),
            "a.b.c.d.e:json g[[[:json]]]");
}

TEST(Inference, TheCommonestFieldsOfAWideDocumentGetTheColumns) {
  std::string wide = "{";
  for (int field = 0; field < 400; ++field) wide += fmt::format(R"("f{}": 1, )", field);
  const Layout layout = layout_of({wide + R"("last": 1})", R"({"last": 1})"});
  EXPECT_EQ(layout.columns.size(), most_columns);
  EXPECT_EQ(layout.columns.back().path, Path{"last"});
}

TEST(Findings, ThoseOfAnyDocumentsReadBackAndAddNothingToThemselves) {
  const Config config = warehouse_with("");
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    bson::RandomBson random(seed);
    const std::vector sample{random.document(), random.document()};
    std::vector subjects{subject_of(config, {"shop", "users"}, infer_layout(sample))};
    const std::vector<Finding> findings = read_findings(write_findings(subjects)).value();
    ASSERT_EQ(findings.at(0).layout, subjects.at(0).layout) << seed;
    recall(findings, subjects);
    ASSERT_EQ(findings.at(0).layout, subjects.at(0).layout) << seed;
  }
}

TEST(Findings, DamagedOnesAreRefused) {
  for (const char* text : {"", "[{}]", "<<<<<<< HEAD", "[1]"}) {
    EXPECT_THAT(read_findings(text).error().text(), HasSubstr("is damaged")) << text;
  }
}

TEST(Findings, ACollectionKeepsItsModelsWhenOneOfAnotherCaseAppears) {
  const Config config = warehouse_with("");
  std::vector subjects{subject_of(config, {"shop", "Users"}),
                       subject_of(config, {"shop", "users"})};
  recall(std::vector<Finding>{{.collection = {"shop", "users"}}}, subjects);
  EXPECT_THAT(project_files(config.sinks.at(0), subjects).value().at("models/users/users.yml"),
              HasSubstr(R"(identifier: "users_changes")"));
}

TEST(Project, CollectionsWithOneTargetAreRefused) {
  const Config config = warehouse_with("");
  const std::vector subjects{subject_of(config, {"a", "users"}),
                             subject_of(config, {"b", "users"})};
  EXPECT_THAT(config_test::refusal(project_files(config.sinks.at(0), subjects)),
              HasSubstr("a.users and b.users both have the target users"));
}

TEST(Project, WithoutAKeyFileTheProfileUsesGooglesDefaults) {
  EXPECT_THAT(project_files(warehouse_with("").sinks.at(0), {}).value().at("profiles.yml"),
              testing::EndsWith("method: oauth\n"));
}

TEST(Project, TextStaysTextInJinjaAndYaml) {
  EXPECT_EQ(jinja_string("\"\\\n{{é"), R"("\"\\\x0a\x7b\x7bé")");
  EXPECT_EQ(yaml_string("a: \"b\" #"), R"("a: \"b\" #")");
  EXPECT_EQ(yaml_string("{{"), R"("{{ \"\\x7b\\x7b\" }}")");
}

TEST(ProjectFiles, OnlyIntactOnesAreReplacedOrRemoved) {
  const Files before{{"a.sql", "SELECT 1\n"}};
  const Files after{{"a.sql", "SELECT 2\n"}};
  std::string text = written(before).at("a.sql");
  EXPECT_EQ(step_for(before, {{"a.sql", text}}), Step::none);
  EXPECT_EQ(step_for(after, {{"a.sql", text}}), Step::write);
  EXPECT_EQ(step_for({}, {{"a.sql", text}}), Step::remove);
  EXPECT_EQ(step_for({}, {{"copy.sql", text}}), Step::leave_obsolete);
  EXPECT_EQ(step_for({}, {{"a.sql", text + " "}}), Step::leave_obsolete);
  for (const std::string& edited : {text + " ", " " + text, before.at("a.sql"), std::string()}) {
    EXPECT_EQ(step_for(after, {{"a.sql", edited}}), Step::leave_edited) << edited;
  }
  text.insert(text.find('\n'), "\r");
  EXPECT_EQ(step_for(after, {{"a.sql", text}}), Step::write);
}

TEST(ProjectFiles, ALaterFormatIsRefused) {
  EXPECT_THAT(plan_files({}, {{"a.yml", "# Written by leafcutter dbt, format 2"}}).error().text(),
              HasSubstr("a.yml was written by a later version"));
}

}  // namespace
}  // namespace leafcutter::dbt
