#include "cli/progress_display.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;

/// A line that wraps could not be erased.
std::string fit_to_terminal(std::string line) {
  winsize size{};
  const std::size_t width =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  line.resize(std::min(line.size(), width - 1));
  return line;
}

}  // namespace

ProgressDisplay::ProgressDisplay() : is_terminal_(isatty(STDERR_FILENO) == 1) {}

ProgressDisplay::~ProgressDisplay() { show(std::nullopt); }

void ProgressDisplay::show(const std::optional<Progress>& progress) {
  if (!progress) {
    if (is_terminal_ && !task_.empty()) log::set_footer({});
    task_.clear();
    return;
  }
  const TimePoint now = std::chrono::steady_clock::now();
  if (progress->task != task_) {
    task_ = progress->task;
    task_began_ = now;
    documents_before_ = progress->documents;
  }
  if (now < next_line_ || progress->estimate == 0) return;
  next_line_ = now + (is_terminal_ ? 100ms : 5000ms);

  const std::int64_t total = std::max(progress->estimate, progress->documents);
  const std::int64_t percent = 100 * progress->documents / total;
  std::string figures = fmt::format("{}% {}/{} documents", percent, progress->documents, total);
  if (const std::int64_t elapsed = (now - task_began_) / 1ms; elapsed >= 200) {
    figures += fmt::format(", {}/s", 1000 * (progress->documents - documents_before_) / elapsed);
  }
  if (progress->collections_after > 0)
    figures += fmt::format(", {} more to copy", progress->collections_after);
  if (!is_terminal_) return log::info("{}: {}", task_, figures);
  log::set_footer(fit_to_terminal(
      fmt::format("{} [{:<20}] {}", task_, std::string(percent / 5, '#'), figures)));
}

}  // namespace leafcutter::cli
