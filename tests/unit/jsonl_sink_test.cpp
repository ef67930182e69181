#include "sinks/jsonl/jsonl_sink.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "bson/builder.h"
#include "clients/file.h"
#include "unit/config_support.h"
#include "unit/outcomes.h"
#include "unit/scratch_folder.h"

namespace leafcutter {
namespace {

using namespace config_test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// While it lasts, a write that would make a file longer is cut short, and the next one fails.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  sighandler_t handler_;
};

class JsonLinesSinkTest : public testing::Test {
 protected:
  Result<SinkFacts> connect() {
    sink = must(make_jsonl_sink(config, own));
    return sink->connect(owner);
  }

  std::vector<Record> start() {
    const SinkFacts facts = must(connect());
    must(sink->begin_epoch(facts.epoch + 1));
    return facts.checkpoint.value_or(std::vector<Record>());
  }

  /// Each name becomes the line {"n":NAME}.
  Result<std::vector<Reject>> write(const std::vector<std::string>& names,
                                    const CheckpointUpdate& checkpoint = {}) {
    std::vector<bson::OwnedDocument> messages;
    std::vector<Write> writes;
    messages.reserve(names.size());
    for (const std::string& name : names) {
      messages.push_back(bson::Builder().text("n", name).finish());
      writes.push_back({.document = messages.back().view()});
    }
    return sink->writer(0)->write({writes, {}, &checkpoint});
  }

  /// Fails in the middle of the second line, twice, and then succeeds.
  void expect_no_repeat_after_a_short_write(const std::filesystem::path& file) {
    must(write({std::string(50'000, 'x')}));
    must(write({}));
    must(write({}));
    const std::string before = contents_of(file);
    const CheckpointUpdate update{{{"head", "2"}}};
    for (const int room : {13, 13}) {
      const FileSizeLimit limit(before.size() + room);
      must_fail(write({"a", "b", "c"}, update));
    }
    must(write({"a", "b", "c"}, update));
    EXPECT_EQ(contents_of(file).substr(before.size()), R"({"n":"a"}
{"n":"b"}
{"n":"c"}
)");
  }

  ScratchFolder folder;
  SinkConfig config{.name = "audit", .role = Role::log};
  JsonLinesSinkConfig own{folder.path() / "audit.jsonl"};
  Owner owner{"shop", "rs0"};
  std::unique_ptr<Sink> sink;
};

TEST_F(JsonLinesSinkTest, ConnectingCreatesNothing) {
  must(connect());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(JsonLinesSinkTest, TheCheckpointAndTheEpochOutliveTheSink) {
  EXPECT_THAT(start(), IsEmpty());
  must(write({}, {{{"head", "1"}, {"users", "1"}}, true}));
  must(write({"a"}, {{{"head", "2"}}}));
  EXPECT_THAT(start(), ElementsAre(Record{"head", "2"}, Record{"users", "1"}));
  must(write({}, {{{"head", "3"}}, true}));
  EXPECT_THAT(start(), ElementsAre(Record{"head", "3"}));
  EXPECT_EQ(must(connect()).epoch, 3);
}

TEST_F(JsonLinesSinkTest, AWorkersCheckpointOutlivesItsRebalancesAndIsNoOtherBooks) {
  owner = {"shop", "rs0", {}, "first", "workers"};
  start();
  must(write({"a"}, {{{"0", "1"}}}));
  owner.holder = "second";
  EXPECT_THAT(start(), ElementsAre(Record{"0", "1"}));
  must(write({"b"}, {{{"1", "1"}}}));
  EXPECT_THAT(must_fail(must(make_jsonl_sink(config, own))->connect(owner)).text(),
              HasSubstr("partition and worker a path of its own"));

  owner.holder = owner.book = "1of2";
  EXPECT_THAT(start(), IsEmpty());
  must(write({}, {{{"head", "1"}}, true}));
  owner.book = "workers";
  EXPECT_THAT(start(), ElementsAre(Record{"0", "1"}, Record{"1", "1"}));
}

TEST_F(JsonLinesSinkTest, ABatchThatFailedHalfWayRepeatsNoLine) {
  start();
  expect_no_repeat_after_a_short_write(own.path);
  EXPECT_THAT(start(), ElementsAre(Record{"head", "2"}));
}

TEST_F(JsonLinesSinkTest, NorDoesItThroughAnInheritedDescriptor) {
  const std::filesystem::path file = own.path;
  const Descriptor inherited(file, O_WRONLY | O_CREAT);
  own.path = "/dev/fd/" + std::to_string(inherited.number());
  start();
  expect_no_repeat_after_a_short_write(file);
}

TEST_F(JsonLinesSinkTest, ACommitThatFailedMovesNoCheckpoint) {
  start();
  must(write({"a"}, {{{"head", "1"}}}));
  {
    const FileSizeLimit limit(20'000);
    must_fail(write({std::string(50'000, 'x')}, {{{"head", "2"}}}));
  }
  EXPECT_THAT(start(), ElementsAre(Record{"head", "1"}));
  EXPECT_EQ(contents_of(own.path), "{\"n\":\"a\"}\n");
}

TEST_F(JsonLinesSinkTest, TheLogOfAnotherPipelineOrDeploymentIsRefusedUnlessAdopted) {
  start();
  must(write({"a"}, {{{"head", "1"}}}));
  for (const Owner& other : {Owner{"rival", "rs0"}, Owner{"shop", "rs1"}}) {
    owner = other;
    EXPECT_THAT(must_fail(connect()).message, HasSubstr(R"(pipeline "shop" on rs0)"));
  }
  config.adopt = true;
  EXPECT_THAT(start(), IsEmpty());
  config.adopt = false;
  start();
  must(write({"b"}));
  EXPECT_EQ(contents_of(own.path), "{\"n\":\"a\"}\n{\"n\":\"b\"}\n");
}

TEST_F(JsonLinesSinkTest, AFolderIsRefusedAsThePath) {
  std::filesystem::create_directory(own.path);
  EXPECT_THAT(must_fail(connect()).message, HasSubstr("is not a file"));
}

TEST_F(JsonLinesSinkTest, AFifoIsWaitedForAndStaysOpenWhenTheSinkStartsOver) {
  ASSERT_EQ(::mkfifo(own.path.c_str(), S_IRUSR | S_IWUSR), 0);
  EXPECT_EQ(must_fail(connect()).remedy, Remedy::retry);
  const Descriptor reader(own.path, O_RDONLY | O_NONBLOCK);
  start();
  sink.reset();
  char byte = 0;
  EXPECT_EQ(::read(reader.number(), &byte, 1), -1) << "0 would be the end";
}

std::string file_of(const std::string& sinks) {
  return source_line + "collections: [shop.users]\nsinks: {" + sinks + "}\n";
}

TEST(JsonLinesConfig, ThePathIsBesideTheFileOrStandardOutput) {
  const auto path_of = [](const std::string& path) {
    const Config config = parsed(file_of("a: {type: jsonl, path: '" + path + "'}"));
    return std::get<JsonLinesSinkConfig>(config.sinks[0].type).path;
  };
  EXPECT_EQ(path_of("audit.jsonl"), "etc/audit.jsonl");
  EXPECT_EQ(path_of("-"), "");
  EXPECT_EQ(path_of("/dev/stdout"), "");
}

TEST(JsonLinesConfig, TwoSinksOnOnePathAreRefused) {
  expect_refusals(
      file_of,
      {{"a: {type: jsonl}", "needs \"path\""},
       {"a: {type: jsonl, path: x}, b: {type: jsonl, path: ./x}", "the same place"},
       {"a: {type: jsonl, path: '-'}, b: {type: jsonl, path: /dev/stdout}", "the same place"}});
}

}  // namespace
}  // namespace leafcutter
