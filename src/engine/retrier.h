#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/time.h"
#include "ports/scheduler.h"

namespace leafcutter {

/// How long something may keep failing. Nothing: for ever.
using Patience = std::optional<Duration>;

/// Spaces out the attempts at one thing, and tells the operator when it fails and recovers.
class Retrier {
 public:
  Retrier(const Clock& clock, Patience patience, std::string subject)
      : clock_(&clock), patience_(patience), subject_(std::move(subject)) {}

  [[nodiscard]] bool is_due() const { return clock_->now() >= next_attempt_; }
  [[nodiscard]] Instant next_attempt() const { return next_attempt_; }

  [[nodiscard]] bool is_failing() const { return failing_since_.has_value(); }

  void succeeded();
  /// Fails if there is to be no further attempt.
  [[nodiscard]] Result<> failed(Error error);

 private:
  const Clock* clock_;
  Patience patience_;
  std::string subject_;
  Backoff backoff_;
  Instant next_attempt_;
  Instant next_report_;
  std::optional<Instant> failing_since_;
};

/// Retries by blocking the caller, for work that has nothing to do meanwhile.
struct Persistence {
  Clock& clock;
  Patience patience;
  std::function<bool()> should_stop = [] { return false; };

  template <class Attempt>
  auto operator()(const std::string& subject, Attempt attempt) const -> decltype(attempt()) {
    Retrier retrier(clock, patience, subject);
    while (true) {
      auto result = attempt();
      if (result) retrier.succeeded();
      if (result || should_stop()) return result;
      LC_TRY(retrier.failed(result.error()));
      clock.sleep(retrier.next_attempt() - clock.now());
    }
  }
};

}  // namespace leafcutter
