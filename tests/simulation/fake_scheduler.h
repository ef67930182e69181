#pragma once

#include <algorithm>
#include <vector>

#include "ports/scheduler.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

/// Virtual time. Each job's work, and then its completion, comes after a random delay. wait() may
/// be called from within a job's work, which stands for another thread going on meanwhile.
class FakeScheduler final : public Scheduler {
 public:
  explicit FakeScheduler(World& world) : world_(world) {}

  [[nodiscard]] Instant now() const override { return world_.now; }
  [[nodiscard]] WallTime wall_time() const override { return world_.wall_time(); }

  void sleep(Duration duration) override {
    for (const Instant end = now() + duration; now() < end; world_.now += Duration(10)) {
      world_.meanwhile();
    }
  }

  void submit(Task work, Task done) override {
    jobs_.push_back({now() + delay(), std::move(work), std::move(done)});
  }

  void wait(Instant deadline) override {
    do {
      const auto next = std::ranges::min_element(jobs_, {}, &Job::due);
      if (next == jobs_.end() || next->due > std::max(now(), deadline)) {
        world_.now = std::max(now(), deadline);
        return;
      }
      Job job = std::move(*next);
      jobs_.erase(next);
      world_.now = std::max(now(), job.due);
      advance(std::move(job));
    } while (world_.dice.one_in(4));
  }

 private:
  struct Job {
    Instant due;
    Task work;
    Task done;
  };

  void advance(Job job) {
    if (!job.work) return job.done();
    job.work();
    jobs_.push_back({now() + delay(), nullptr, std::move(job.done)});
  }

  /// Now and then long, so that one job is overtaken by many.
  Duration delay() { return Duration(world_.dice.below(world_.dice.one_in(12) ? 400 : 20)); }

  World& world_;
  std::vector<Job> jobs_;
};

}  // namespace leafcutter::simulation
