#include <gmock/gmock.h>

#include <atomic>
#include <optional>
#include <thread>

#include "sinks/sqlite/turn.h"
#include "unit/scratch_folder.h"

namespace leafcutter::sqlite {
namespace {

using namespace std::chrono_literals;

TEST(SqliteTurn, AWriterThatComesBackAtOnceWaitsBehindTheOneThatWasWaiting) {
  const ScratchFolder folder;
  const auto file = folder.path() / "copy.db";
  std::optional<Turn> busy(file);
  const Turn of_another_file(folder.path() / "other.db");
  std::this_thread::sleep_for(1ms);
  std::atomic<bool> has_written = false;
  const std::jthread other([&] {
    const Turn turn(file);
    has_written = true;
  });
  std::this_thread::sleep_for(500ms);
  EXPECT_FALSE(has_written);
  busy.emplace(file);
  EXPECT_TRUE(has_written);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace leafcutter::sqlite
