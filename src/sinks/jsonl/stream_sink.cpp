#include "sinks/jsonl/stream_sink.h"

#include <cerrno>
#include <map>
#include <mutex>

#include "sinks/jsonl/log_file.h"
#include "sinks/log_sink.h"

namespace leafcutter::jsonl {
namespace {

Result<File> open_stream(const std::filesystem::path& path) {
  if (path.empty()) return File::standard_output();
  Result<File> opened = File::open(path, O_WRONLY | O_APPEND | O_NONBLOCK);
  if (!opened && opened.error().code == ENXIO) {
    return retry("nothing reads " + path.string() + " yet", "start its reader");
  }
  return opened;
}

/// A stream stays open for the life of the process. If it were closed when its sink starts over,
/// the reader would take that for the end.
Result<const File*> stream_at(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, File> streams;
  const std::scoped_lock guard(mutex);
  if (!streams.contains(path)) {
    LC_ASSIGN(File opened, open_stream(path));
    streams.emplace(path, std::move(opened));
  }
  return &streams.at(path);
}

class StreamSink final : public LogSink {
 public:
  StreamSink(const SinkConfig& sink, std::filesystem::path path)
      : LogSink(sink), path_(std::move(path)) {}

  Result<SinkFacts> connect(const Owner& /*owner*/) override {
    LC_ASSIGN(stream_, stream_at(path_));
    LC_ASSIGN(const File::Status status, stream_->status());
    is_pipe_ = S_ISFIFO(status.st_mode);
    is_file_ = S_ISREG(status.st_mode);
    return SinkFacts{};
  }

  Result<> begin_epoch(std::uint64_t /*epoch*/) override {
    if (!is_file_) return {};
    // Behind `>>`, a run that was killed may have left half a line.
    const Result<File> readable = stream_->reopen(O_RDONLY);
    return readable ? end_last_line(*readable, *stream_) : Result<>();
  }

 private:
  /// For a pipe, as many whole lines as it takes in one piece, so that a kill tears none.
  [[nodiscard]] std::string_view next_piece(std::string_view lines) const {
    if (!is_pipe_) return lines;
    const std::size_t first_line = lines.find('\n') + 1;
    const std::size_t room = std::max(first_line, stream_->wait_for_room_in_pipe(first_line));
    return lines.substr(0, lines.rfind('\n', room - 1) + 1);
  }

  Result<> append(const Batch& batch) override {
    const std::string_view lines = render(batch, "", '\n');
    if (lines.empty()) return {};
    const std::uint64_t print = fingerprint(batch, lines);
    if (std::exchange(begun_, print) != print) written_ = 0;
    while (written_ < lines.size()) {
      Result<std::size_t> count = stream_->write_some(next_piece(lines.substr(written_)));
      if (!count && count.error().code == EPIPE) {
        return halt("the reader of " + stream_->name() + " has gone",
                    "the next run goes on from the checkpoint");
      }
      LC_ASSIGN(const std::size_t more, std::move(count));
      written_ += more;
    }
    return is_file_ ? stream_->sync() : Result<>();
  }

  std::filesystem::path path_;
  const File* stream_ = nullptr;
  bool is_pipe_ = false;
  bool is_file_ = false;
  std::uint64_t begun_ = 0;  ///< The last batch, whose repeat goes on behind `written_` bytes.
  std::size_t written_ = 0;
};

}  // namespace

std::unique_ptr<Sink> make_stream_sink(const SinkConfig& sink, const std::filesystem::path& path) {
  return std::make_unique<StreamSink>(sink, path);
}

}  // namespace leafcutter::jsonl
