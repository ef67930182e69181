#include "engine/retrier.h"

#include "base/log.h"

namespace leafcutter {

void Retrier::succeeded() {
  if (failing_since_ && next_report_ > *failing_since_) log::info("{}: working again", subject_);
  failing_since_.reset();
  backoff_.reset();
}

Result<> Retrier::failed(Error error) {
  constexpr Duration between_reports = std::chrono::seconds(30);
  const Instant now = clock_->now();
  if (!failing_since_) failing_since_ = now;
  if (error.remedy != Remedy::retry || (patience_ && now - *failing_since_ >= *patience_)) {
    failing_since_.reset();
    if (error.cause != Cause::bad_input) error.message = subject_ + ": " + error.message;
    return Failure(std::move(error));
  }
  if (now >= next_report_ || now == *failing_since_) {
    log::warning("{}: unhealthy, retrying: {}", subject_, error.text());
    next_report_ = now + between_reports;
  }
  next_attempt_ = now + std::max(backoff_.next(), error.retry_after);
  return {};
}

}  // namespace leafcutter
