#include "engine/thread_scheduler.h"

#include <gtest/gtest.h>

#include <latch>

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

TEST(ThreadScheduler, BlockedJobsKeepNoOtherWaitingAndResultsComeBackOnTheCallersThread) {
  constexpr int jobs = 16;
  std::latch all_running(jobs);
  ThreadScheduler scheduler;
  int sum = 0;
  for (int job = 1; job <= jobs; ++job) {
    scheduler.run(
        [&, job] {
          all_running.arrive_and_wait();
          return job;
        },
        [&sum, caller = std::this_thread::get_id()](int result) {
          EXPECT_EQ(std::this_thread::get_id(), caller);
          sum += result;
        });
  }
  while (sum < jobs * (jobs + 1) / 2) scheduler.wait(scheduler.now() + 1s);
  EXPECT_EQ(sum, jobs * (jobs + 1) / 2);
}

}  // namespace
}  // namespace leafcutter
