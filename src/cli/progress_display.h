#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "engine/progress.h"

namespace leafcutter::cli {

/// A bar below the log on a terminal; elsewhere a plain line every few seconds.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const std::optional<Progress>& progress);

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  bool is_terminal_;
  TimePoint next_line_;
  std::string task_;
  TimePoint task_began_;
  std::int64_t documents_before_ = 0;
};

}  // namespace leafcutter::cli
