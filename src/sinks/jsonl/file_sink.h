#pragma once

#include <filesystem>
#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter::jsonl {

/// Writes each line exactly once to a regular file, and commits checkpoints with the lines.
[[nodiscard]] std::unique_ptr<Sink> make_file_sink(const SinkConfig& sink,
                                                   const std::filesystem::path& path);

}  // namespace leafcutter::jsonl
