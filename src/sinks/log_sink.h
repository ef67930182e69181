#pragma once

#include <string>

#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter {

/// What all logs share: one writer, and neither targets nor marks. The engine never overlaps
/// connect(), begin_epoch() and append(), and the rest has no state.
class LogSink : public Sink {
 public:
  explicit LogSink(const SinkConfig& settings) : settings_(settings) {}

  [[nodiscard]] std::string address(const Route& route) const final {
    return "log:" + settings_.name + '/' + route.source.text();
  }
  Result<std::vector<MarkedSource>> marked() final { return {}; }
  Result<TargetState> inspect(const Route& /*route*/) final { return {}; }
  Result<> claim(const Route& /*route*/, std::optional<bson::Document> /*collation*/) final {
    return {};
  }
  std::unique_ptr<Writer> writer(std::size_t lane) final;

 protected:
  /// As Writer::write, with the batch accepted or refused as a whole.
  [[nodiscard]] virtual Result<> append(const Batch& batch) = 0;

  [[nodiscard]] const SinkConfig& settings() const { return settings_; }

  /// The batch's messages as JSON, each followed by `terminator`, after `opening`. The buffer is
  /// used again by the next call.
  [[nodiscard]] std::string& render(const Batch& batch, std::string_view opening, char terminator);

 private:
  class Lane;

  const SinkConfig& settings_;
  std::string text_;
};

/// Equal for a batch and its repeat. `text` is what it was rendered as.
[[nodiscard]] std::uint64_t fingerprint(const Batch& batch, std::string_view text);

}  // namespace leafcutter
