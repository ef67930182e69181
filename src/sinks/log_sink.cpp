#include "sinks/log_sink.h"

#include <xxhash.h>

#include "bson/json.h"

namespace leafcutter {

class LogSink::Lane final : public Writer {
 public:
  explicit Lane(LogSink& sink) : sink_(sink) {}

  Result<std::vector<Reject>> write(const Batch& batch) override {
    LC_TRY(sink_.append(batch));
    return {};
  }

 private:
  LogSink& sink_;
};

std::unique_ptr<Writer> LogSink::writer(std::size_t /*lane*/) {
  return std::make_unique<Lane>(*this);
}

std::string& LogSink::render(const Batch& batch, std::string_view opening, char terminator) {
  // One huge document must not cost its memory for ever.
  if (text_.capacity() > 4 * settings_.batch.bytes) std::string().swap(text_);
  text_.assign(opening);
  // The documents in Debezium's envelope are strings of the log's form already.
  const LogConfig& log = settings_.log;
  const bson::JsonForm form = log.format == LogFormat::debezium ? bson::JsonForm::plain : log.json;
  for (const Write& write : batch.writes) {
    bson::append_json(write.document->as_value(), form, text_);
    text_ += terminator;
  }
  return text_;
}

std::uint64_t fingerprint(const Batch& batch, std::string_view text) {
  return XXH3_64bits_withSeed(text.data(), text.size(),
                              XXH3_64bits(&batch.stamp, sizeof batch.stamp));
}

}  // namespace leafcutter
