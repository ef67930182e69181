#pragma once

#include <vector>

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
  std::vector<Sink*> sinks;  ///< In the order of the file's.
  Store& store;
  Scheduler& scheduler;
  Patience patience;
};

inline constexpr const char* source_subject = "source";

[[nodiscard]] inline std::string subject_of(const SinkConfig& sink) { return "sink " + sink.name; }

}  // namespace leafcutter
