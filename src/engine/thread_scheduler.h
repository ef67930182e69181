#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "ports/scheduler.h"

namespace leafcutter {

/// The real clock, and as many threads as there are jobs at once, so that one stalled server keeps
/// no other job waiting. Destroying it waits for the jobs that are running.
class ThreadScheduler final : public Scheduler {
 public:
  [[nodiscard]] Instant now() const override;
  [[nodiscard]] WallTime wall_time() const override;
  void sleep(Duration duration) override;
  void submit(Task work, Task done) override;
  void wait(Instant deadline) override;

 private:
  struct Job {
    Task work;
    Task done;
  };

  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_finished_;
  std::deque<Job> waiting_;
  std::deque<Task> finished_;
  std::size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace leafcutter
