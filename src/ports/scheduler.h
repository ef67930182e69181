#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/time.h"

namespace leafcutter {

class Clock {
 public:
  virtual ~Clock() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual WallTime wall_time() const = 0;
  virtual void sleep(Duration duration) = 0;
};

using Task = std::move_only_function<void()>;

/// The engine decides everything on one thread, and hands each blocking call to this. So it needs
/// no locks, and a simulation can choose the order of all that happens.
class Scheduler : public Clock {
 public:
  /// Runs `work` on some other thread, and later `done` inside wait(). Both are destroyed before
  /// that wait() returns.
  virtual void submit(Task work, Task done) = 0;

  /// Runs what is done; if nothing is, first waits until something is, or until `deadline`.
  virtual void wait(Instant deadline) = 0;

  /// Like submit(), but hands the result of `work` to `done`.
  template <class Work, class Done>
  void run(Work work, Done done) {
    auto result = std::make_unique<std::optional<std::invoke_result_t<Work&>>>();
    auto* const slot = result.get();
    submit(
        [slot, job = std::move(work)]() mutable { slot->emplace(job()); },
        [kept = std::move(result), then = std::move(done)]() mutable { then(std::move(**kept)); });
  }
};

}  // namespace leafcutter
