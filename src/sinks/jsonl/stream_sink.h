#pragma once

#include <filesystem>
#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter::jsonl {

/// Writes each line at least once to a FIFO or a device, or to standard output if `path` is empty.
[[nodiscard]] std::unique_ptr<Sink> make_stream_sink(const SinkConfig& sink,
                                                     const std::filesystem::path& path);

}  // namespace leafcutter::jsonl
