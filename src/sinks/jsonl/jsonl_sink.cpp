#include "sinks/jsonl/jsonl_sink.h"

#include "sinks/jsonl/file_sink.h"
#include "sinks/jsonl/stream_sink.h"

namespace leafcutter {

bool jsonl::is_stream(const std::filesystem::path& path) {
  // An inherited descriptor may lead to a regular file, but has no folder for a journal.
  const std::filesystem::path folder = path.parent_path();
  if (path.empty() || path == "/dev/stderr" || folder == "/dev/fd" || folder == "/proc/self/fd") {
    return true;
  }
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  return is_fifo(status) || is_character_file(status);
}

Result<std::unique_ptr<Sink>> make_jsonl_sink(const SinkConfig& sink,
                                              const JsonLinesSinkConfig& own) {
  return jsonl::is_stream(own.path) ? jsonl::make_stream_sink(sink, own.path)
                                    : jsonl::make_file_sink(sink, own.path);
}

}  // namespace leafcutter
