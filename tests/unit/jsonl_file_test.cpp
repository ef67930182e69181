#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "sinks/jsonl/log_file.h"
#include "unit/outcomes.h"
#include "unit/scratch_folder.h"

namespace leafcutter::jsonl {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

void append_to(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::app) << bytes;
}

void overwrite(const fs::path& path, std::size_t offset, std::string_view bytes) {
  must(must(File::open(path, O_WRONLY)).write_at(offset, bytes));
}

class LogFileTest : public testing::Test {
 protected:
  /// Gives the state that the last run left.
  std::string start(bool adopt = false) {
    log.emplace(path, adopt);
    must(log->load());
    must(log->inspect());
    std::string state = log->state();
    must(log->take_over(state.empty() ? "first" : state));
    return state;
  }

  Error refusal() {
    log.reset();
    LogFile rival(path, false);
    return must_fail(rival.load().and_then([&] { return rival.inspect(); }));
  }

  void write(const std::string& state, std::string_view lines) {
    must(log->commit(state, lines));
    must(log->flush(lines));
  }

  /// Dies when so many bytes of the lines have reached the file.
  void crash(const std::string& state, std::string_view lines, std::size_t written) {
    must(log->commit(state, lines));
    append_to(path, lines.substr(0, written));
    log.reset();
  }

  /// In each of the ways of logrotate. Gives the file that has the old lines.
  fs::path rotate(std::size_t way) {
    const std::string number = std::to_string(++rotations);
    // Only a rename can be followed under a name that is not the log's with an ending.
    const fs::path old = folder.path() / (way == 0 ? "old" + number : "audit.jsonl." + number);
    if (way == 2) {
      fs::copy_file(path, old);
      fs::resize_file(path, 0);
    } else {
      fs::rename(path, old);
    }
    if (way == 1) append_to(path, "");
    // A fresh empty file would be waited for.
    if (fs::is_empty(old))
      fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(1));
    return old;
  }

  ScratchFolder folder;
  fs::path path = folder.path() / "audit.jsonl";
  fs::path journal = journal_path(path);
  std::optional<LogFile> log;
  int rotations = 0;
};

TEST_F(LogFileTest, ACrashAtAnyByteIsCompletedWithoutChangingWhatWasWritten) {
  const std::string lines = "one\ntwo\nthree\n";
  std::string expected;
  start();
  for (std::size_t written = 0; written <= lines.size(); ++written) {
    crash(std::to_string(written), lines, written);
    EXPECT_EQ(start(), std::to_string(written));
    ASSERT_EQ(contents_of(path), expected += lines);
  }
}

TEST_F(LogFileTest, RandomCrashesAndRotationsLeaveEachLineOnceAndWhole) {
  std::mt19937 dice(20270102);
  std::vector<fs::path> files;
  std::string expected;
  start();
  for (int step = 0, number = 0; step < 150; ++step) {
    std::string lines;
    for (std::size_t count = dice() % 4; count > 0; --count) {
      lines += fmt::format("{} {}\n", ++number, std::string(dice() % 3000, 'x'));
    }
    expected += lines;
    const bool crashes = dice() % 2 == 0;
    if (crashes) {
      crash(std::to_string(step), lines, std::min(lines.size(), dice() % 6000));
    } else {
      write(std::to_string(step), lines);
    }
    if (dice() % 3 == 0 && fs::exists(path)) files.push_back(rotate(dice() % 3));
    if (crashes) {
      ASSERT_EQ(start(), std::to_string(step));
    }
  }
  files.push_back(path);
  std::string found;
  for (const fs::path& file : files) {
    found += contents_of(file);
    ASSERT_TRUE(found.empty() || found.ends_with('\n')) << file;
  }
  EXPECT_TRUE(found == expected);
}

TEST_F(LogFileTest, ARotationBetweenCommitAndAppendSendsTheLinesToTheNewFile) {
  start();
  write("1", "one\n");
  must(log->commit("2", "two\n"));
  const fs::path old = rotate(1);
  must(log->flush("two\n"));
  EXPECT_EQ(contents_of(old), "one\n");
  EXPECT_EQ(contents_of(path), "two\n");
}

TEST_F(LogFileTest, ATruncationBetweenCommitAndAppendIsSurvivedThroughACrash) {
  start();
  write("1", "one\n");
  must(log->commit("2", "two\nthree\n"));
  const fs::path old = rotate(2);
  append_to(path, "two\nth");
  start();
  EXPECT_EQ(contents_of(old), "one\n");
  EXPECT_EQ(contents_of(path), "two\nthree\n");
}

TEST_F(LogFileTest, LinesWaitWhileACopyIsFreshAndThenFollowTheTruncation) {
  start();
  write("1", "one\n");
  const fs::path copy = folder.path() / "audit.jsonl.1";
  fs::copy_file(path, copy);
  must(log->commit("2", "two\n"));
  EXPECT_EQ(must_fail(log->flush("two\n")).remedy, Remedy::retry);
  EXPECT_EQ(must_fail(log->recover()).remedy, Remedy::retry);
  EXPECT_EQ(contents_of(path), "one\n");
  fs::resize_file(path, 0);
  must(log->recover());
  EXPECT_EQ(contents_of(copy) + '|' + contents_of(path), "one\n|two\n");
}

TEST_F(LogFileTest, TheyAlsoWaitForTheCopyOfAnEmptyLog) {
  start();
  fs::copy_file(path, folder.path() / "audit.jsonl.1");
  must(log->commit("1", "one\n"));
  EXPECT_EQ(must_fail(log->flush("one\n")).remedy, Remedy::retry);
}

TEST_F(LogFileTest, WhatACopyHasMissedOfAnAppendIsWrittenAgain) {
  start();
  write("1", "one\n");
  must(log->commit("2", "two\nthree\n"));
  append_to(path, "tw");
  const fs::path copy = folder.path() / "audit.jsonl.1";
  fs::copy_file(path, copy);
  append_to(path, "o\nthree\n");
  EXPECT_EQ(must_fail(log->recover()).remedy, Remedy::retry);
  fs::resize_file(path, 0);
  must(log->recover());
  EXPECT_EQ(contents_of(copy) + '|' + contents_of(path), "one\ntwo\n|three\n");
}

TEST_F(LogFileTest, ABatchWhoseFileIsOutOfReachIsWrittenWhole) {
  start();
  write("1", "one\n");
  crash("2", "two\nthree\n", 6);
  fs::remove(path);
  start();
  EXPECT_EQ(contents_of(path), "two\nthree\n");
}

TEST_F(LogFileTest, TheSameLinesInAnotherSinksFileAreNotTakenForOurs) {
  start();
  crash("1", "one\n", 0);
  append_to(folder.path() / "twin.jsonl", "one\n");
  append_to(folder.path() / "audit.jsonl.eu", "one\n");
  append_to(journal_path(folder.path() / "audit.jsonl.eu"), "");
  start();
  EXPECT_EQ(contents_of(path), "one\n");
}

TEST_F(LogFileTest, ZerosThatAPowerFailureLeftAreFilledIn) {
  start();
  write("1", "one\n");
  crash("2", "two\nthree\nfour\n", 12);
  overwrite(path, 6, std::string(5, '\0'));
  start();
  EXPECT_EQ(contents_of(path), "one\ntwo\nthree\nfour\n");
}

TEST_F(LogFileTest, ALineThatAnotherProgramAddedAfterACrashCostsNoneOfOurs) {
  start();
  write("1", "one\n");
  crash("2", "two\nthree\n", 4);
  append_to(path, "theirs");
  start();
  EXPECT_EQ(contents_of(path), "one\ntwo\ntheirs\nthree\n");
}

TEST_F(LogFileTest, ACommitThatWasCutShortNeverHappened) {
  start();
  write("1", "one\n");
  crash("2", "two\n", 0);
  overwrite(journal, contents_of(journal).find("two"), "?");
  EXPECT_EQ(start(), "1");
  EXPECT_EQ(contents_of(path), "one\n");
}

TEST_F(LogFileTest, ADamagedJournalIsRefusedAndItsAdviceWorks) {
  start();
  write("the state", "one\n");
  const std::string whole = contents_of(journal);
  log.reset();
  for (const std::size_t offset : {std::size_t{0}, std::size_t{4096 + 24}, whole.find("the st")}) {
    overwrite(journal, 0, whole);
    overwrite(journal, offset, "?");
    EXPECT_THAT(refusal().message, HasSubstr("is damaged")) << offset;
  }
  fs::remove(journal);
  EXPECT_EQ(start(true), "");
  EXPECT_EQ(contents_of(path), "one\n");
}

TEST_F(LogFileTest, AJournalOfANewerFormatIsRefused) {
  start();
  log.reset();
  overwrite(journal, 4096 + 16, "\2");
  EXPECT_THAT(refusal().message, HasSubstr("has format 2"));
}

TEST_F(LogFileTest, AFileThatWasPutInOursPlaceIsRefusedWhetherRunningOrNot) {
  start();
  write("1", "one\n");
  rotate(0);
  append_to(path, "theirs\n");
  EXPECT_THAT(must_fail(log->commit("2", "two\n")).message, HasSubstr("holds other data"));
  EXPECT_THAT(refusal().message, HasSubstr("holds other data"));
  EXPECT_EQ(contents_of(path), "theirs\n");
}

TEST_F(LogFileTest, AFolderThatIsRemovedUnderItComesBackWithTheState) {
  path = folder.path() / "a" / "b" / "audit.jsonl";
  start();
  write("1", "one\n");
  fs::remove_all(folder.path() / "a");
  write("2", "two\n");
  EXPECT_EQ(start(), "2");
  EXPECT_EQ(contents_of(path), "two\n");
}

TEST_F(LogFileTest, ASecondWriterIsKeptOutAlsoUnderAnotherName) {
  start();
  LogFile same(path, true);
  EXPECT_THAT(must_fail(same.load()).message, HasSubstr("another process or sink"));
  fs::create_symlink(path, folder.path() / "link");
  EXPECT_THAT(must_fail(LogFile(folder.path() / "link", true).inspect()).message,
              HasSubstr("another process or sink"));
}

TEST_F(LogFileTest, TheJournalStaysSmallAndKeepsNoLinesWhenIdleOrStopped) {
  const std::string line = std::string(100'000, 'x') + '\n';
  start();
  for (int batch = 0; batch < 10; ++batch) write("state", line);
  EXPECT_LT(fs::file_size(journal), 3 * line.size());
  write("idle", "");
  write("idle", "");
  EXPECT_FALSE(contents_of(journal).contains("xxxx"));
  write("state", line);
  log.reset();
  EXPECT_FALSE(contents_of(journal).contains("xxxx"));
}

}  // namespace
}  // namespace leafcutter::jsonl
