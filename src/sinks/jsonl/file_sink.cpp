#include "sinks/jsonl/file_sink.h"

#include <fmt/format.h>

#include <map>

#include "bson/builder.h"
#include "sinks/jsonl/log_file.h"
#include "sinks/log_sink.h"

namespace leafcutter::jsonl {
namespace {

/// What the journal keeps for the sink.
struct State {
  std::string pipeline;
  std::string deployment;
  std::uint64_t epoch = 0;
  /// By book: partitions that take turns at one file must not take each other's position.
  std::map<std::string, std::map<std::string, std::string>> checkpoints;

  static State decode(std::string_view bytes) {
    if (bytes.empty()) return {};
    const bson::Document stored(bytes);
    State state{.pipeline = std::string(stored["pipeline"].as_string()),
                .deployment = std::string(stored["deployment"].as_string()),
                .epoch = static_cast<std::uint64_t>(stored["epoch"].as_integer())};
    for (const bson::Element& record : stored["checkpoint"].as_document()) {
      auto& checkpoint = state.checkpoints[std::string(record.value["book"].as_string())];
      checkpoint.emplace(record.value["key"].as_binary(), record.value["value"].as_binary());
    }
    return state;
  }

  [[nodiscard]] std::string encode() const {
    bson::Builder stored;
    stored.text("pipeline", pipeline).text("deployment", deployment);
    stored.int64("epoch", static_cast<std::int64_t>(epoch)).open_array("checkpoint");
    for (const auto& [book, checkpoint] : checkpoints) {
      for (const auto& [key, value] : checkpoint) {
        stored.open("").text("book", book).binary("key", key).binary("value", value).close();
      }
    }
    return std::string(stored.finish().view().bytes());
  }

  /// Harmless to repeat.
  void apply(const std::string& book, const CheckpointUpdate& update) {
    auto& checkpoint = checkpoints[book];
    if (update.replaces_all) checkpoint.clear();
    for (const Record& record : update.records) checkpoint[record.key] = record.value;
  }
};

class FileSink final : public LogSink {
 public:
  FileSink(const SinkConfig& sink, const std::filesystem::path& path)
      : LogSink(sink), path_(path), log_(path, sink.adopt) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    book_ = owner.book;
    LC_TRY(log_.load());
    state_ = State::decode(log_.state());
    if (state_.pipeline != owner.pipeline || state_.deployment != owner.deployment) {
      if (!log_.state().empty() && !settings().adopt) return belongs_to_another();
      state_ = {owner.pipeline, owner.deployment, state_.epoch};
    }
    LC_TRY(log_.inspect());
    SinkFacts facts{.checkpoint = std::vector<Record>(), .epoch = state_.epoch};
    for (const auto& [key, value] : state_.checkpoints[book_]) {
      facts.checkpoint->push_back({key, value});
    }
    return facts;
  }

  Result<> begin_epoch(std::uint64_t epoch) override {
    state_.epoch = epoch;
    return log_.take_over(state_.encode());
  }

 private:
  [[nodiscard]] Failure belongs_to_another() const {
    return halt(fmt::format(R"({} holds other data: it is the log of pipeline "{}" on {})",
                            path_.string(), state_.pipeline, state_.deployment),
                fmt::format("choose another path, remove it along with {}, or set adopt: true to "
                            "append to it",
                            journal_path(path_).string()));
  }

  Result<> append(const Batch& batch) override {
    LC_TRY(log_.recover());
    std::string_view lines = render(batch, "", '\n');
    const std::uint64_t print = fingerprint(batch, lines);
    if (print == committed_) lines = {};
    if (batch.checkpoint != nullptr) state_.apply(book_, *batch.checkpoint);
    LC_TRY(log_.commit(state_.encode(), lines));
    if (!lines.empty()) committed_ = print;
    LC_TRY(log_.flush(lines));
    return {};
  }

  std::filesystem::path path_;
  LogFile log_;
  std::string book_;
  State state_;
  std::optional<std::uint64_t> committed_;  ///< The last batch with lines.
};

}  // namespace

std::unique_ptr<Sink> make_file_sink(const SinkConfig& sink, const std::filesystem::path& path) {
  return std::make_unique<FileSink>(sink, path);
}

}  // namespace leafcutter::jsonl
