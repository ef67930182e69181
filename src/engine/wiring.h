#pragma once

#include <functional>
#include <memory>

#include "config/config.h"
#include "engine/retrier.h"
#include "ports/scheduler.h"
#include "ports/sink.h"
#include "ports/source.h"
#include "ports/store.h"

namespace leafcutter {

/// The file, and the ports that any source's changes flow out through. They outlive the engine and
/// the scheduler's jobs.
struct Outflow {
  const Config& config;
  /// Takes a place among the file's sinks. It may block, and any thread may call it.
  std::function<Result<std::unique_ptr<Sink>>(std::size_t)> open_sink;
  Store& store;
  Scheduler& scheduler;
  Patience patience;
};

struct Wiring : Outflow {
  Source& source;
};

inline constexpr const char* source_subject = "source";
inline constexpr const char* store_subject = "state store";

[[nodiscard]] inline std::string subject_of(const SinkConfig& sink) { return "sink " + sink.name; }

}  // namespace leafcutter
