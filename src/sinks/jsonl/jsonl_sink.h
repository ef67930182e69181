#pragma once

#include <memory>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

namespace jsonl {

/// Whether it is standard output, a pipe or a device, and so has no journal.
[[nodiscard]] bool is_stream(const std::filesystem::path& path);

}  // namespace jsonl

/// Both arguments outlive the sink.
[[nodiscard]] Result<std::unique_ptr<Sink>> make_jsonl_sink(const SinkConfig& sink,
                                                            const JsonLinesSinkConfig& own);

}  // namespace leafcutter
