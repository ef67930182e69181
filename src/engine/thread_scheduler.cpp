#include "engine/thread_scheduler.h"

namespace leafcutter {

Instant ThreadScheduler::now() const {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now());
}

WallTime ThreadScheduler::wall_time() const {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

void ThreadScheduler::sleep(Duration duration) { std::this_thread::sleep_for(duration); }

void ThreadScheduler::submit(Task work, Task done) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back({std::move(work), std::move(done)});
    if (++unfinished_ > threads_.size()) {
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    }
  }
  has_work_.notify_one();
}

void ThreadScheduler::wait(Instant deadline) {
  std::deque<Task> finished;
  {
    std::unique_lock lock(mutex_);
    has_finished_.wait_until(lock, deadline, [this] { return !finished_.empty(); });
    finished.swap(finished_);
  }
  for (Task& done : finished) done();
}

void ThreadScheduler::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    job.work();
    job.work = nullptr;
    lock.lock();
    finished_.push_back(std::move(job.done));
    --unfinished_;
    has_finished_.notify_one();
  }
}

}  // namespace leafcutter
