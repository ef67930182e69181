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

/// The file and the ports. They outlive the engine and the scheduler's jobs.
struct Wiring {
  const Config& config;
  Source& source;
  /// Takes a place among the file's sinks. It may block, and any thread may call it.
  std::function<Result<std::unique_ptr<Sink>>(std::size_t)> open_sink;
  Store& store;
  Scheduler& scheduler;
  Patience patience;
};

inline constexpr const char* source_subject = "source";
inline constexpr const char* store_subject = "state store";

[[nodiscard]] inline std::string subject_of(const SinkConfig& sink) { return "sink " + sink.name; }

}  // namespace leafcutter
