#pragma once

#include <functional>
#include <string>
#include <utility>

#include "engine/retrier.h"
#include "ports/scheduler.h"

namespace leafcutter {

/// Takes an error that no retry will cure.
using GiveUp = std::function<void(Error)>;

/// A line of work that has one blocking job under way at a time, and pauses after a failure. Its
/// owner tries again simply by starting the same job when it is ready again.
class Activity {
 public:
  Activity(Scheduler& scheduler, Patience patience, std::string subject, GiveUp give_up)
      : scheduler_(scheduler),
        retrier_(scheduler, patience, std::move(subject)),
        give_up_(std::move(give_up)) {}
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  [[nodiscard]] bool is_busy() const { return busy_; }
  [[nodiscard]] bool is_ready() const { return !busy_ && !has_given_up_ && retrier_.is_due(); }
  [[nodiscard]] bool has_given_up() const { return has_given_up_; }
  [[nodiscard]] bool is_failing() const { return retrier_.is_failing(); }
  [[nodiscard]] Instant next_attempt() const { return retrier_.next_attempt(); }
  /// Lets it try again after it has given up.
  void revive() { has_given_up_ = false; }

  /// `work` runs on another thread and gives a Result; `done` gets its value, if it has one.
  template <class Work, class Done>
  void start(Work work, Done done) {
    using Outcome = std::invoke_result_t<Work&>;
    busy_ = true;
    scheduler_.run(std::move(work), [this, then = std::move(done)](Outcome result) mutable {
      busy_ = false;
      if (!result) return fail(std::move(result).error());
      retrier_.succeeded();
      if constexpr (std::is_void_v<typename Outcome::value_type>) {
        then();
      } else {
        then(*std::move(result));
      }
    });
  }

 private:
  void fail(Error error) {
    if (auto verdict = retrier_.failed(std::move(error)); !verdict) {
      has_given_up_ = true;
      give_up_(std::move(verdict).error());
    }
  }

  Scheduler& scheduler_;
  Retrier retrier_;
  GiveUp give_up_;
  bool busy_ = false;
  bool has_given_up_ = false;
};

}  // namespace leafcutter
