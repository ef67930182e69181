#include "sinks/webhook/webhook_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "rules/hmac.h"
#include "sinks/log_sink.h"
#include "sinks/webhook/endpoint.h"

namespace leafcutter::webhook {
namespace {

/// So many events refused in a row, each on its own, cast doubt on the receiver.
constexpr int refusals_before_doubt = 10;
constexpr int too_large = 413;

class WebhookSink final : public LogSink {
 public:
  WebhookSink(const SinkConfig& sink, const WebhookSinkConfig& own)
      : LogSink(sink), origin_(http::origin(own.url)), endpoint_(own) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    // With the book, since each partition sends the same drop, and none of them is a repeat.
    sender_ = fmt::format("{}/{}/{}", owner.pipeline, settings().name, owner.book);
    return SinkFacts{};
  }

  Result<> begin_epoch(std::uint64_t /*epoch*/) override { return {}; }

 private:
  [[nodiscard]] std::string id_of(std::string_view subject) const {
    const HexDigest digest = hmac_sha256("webhook-id", sender_, subject);
    return fmt::format("msg_{}", std::string_view(digest.data(), digest.size() / 2));
  }

  /// From the events' own ids and not their stamps, so that it is the same after a restart.
  [[nodiscard]] std::string id_of(const Batch& batch) const {
    std::string ids;
    for (const Write& write : batch.writes) {
      const bson::Value message = write.document->as_value();
      ids += (settings().log.format == LogFormat::event ? message : message["meta"])["_id"].bytes;
    }
    return id_of(ids);
  }

  Result<> append(const Batch& batch) override {
    if (batch.writes.empty()) return {};
    if (unanswered_ == 0) unanswered_ = batch.writes.size();
    Result<> answer = deliver(batch);
    if (!answer && answer.error().remedy != Remedy::reject) {
      unanswered_ = 0;
      if (!has_accepted_) answers_.clear();
    } else if (answer || batch.writes.size() == 1) {
      unanswered_ -= batch.writes.size();
    }
    return answer;
  }

  Result<> deliver(const Batch& batch) {
    std::string& body = render(batch, "[", ',');
    body.back() = ']';
    if (std::exchange(stamp_, batch.stamp) != batch.stamp) answers_.clear();
    const std::uint64_t print = fingerprint(batch, body);
    if (const auto known = answers_.find(print); known != answers_.end()) return known->second;

    Result<> answer = endpoint_.post(id_of(batch), body);
    if (answer) {
      trust_receiver();
    } else if (answer.error().remedy != Remedy::reject) {
      return answer;
    } else if (batch.writes.size() == 1 && settings().on_reject != OnReject::stop) {
      LC_TRY(check_receiver(answer.error()));
    }
    answers_.emplace(print, answer);
    return answer;
  }

  void trust_receiver() {
    has_accepted_ = true;
    refusals_ = 0;
  }

  /// Many receivers answer a wrong signature with 400, which must not park the whole stream.
  Result<> check_receiver(const Error& refusal) {
    if (refusal.code != too_large) refusals_ = std::min(refusals_ + 1, refusals_before_doubt);
    const bool is_in_doubt = refusals_ == refusals_before_doubt;
    if (refusals_ == 0 || (has_accepted_ && !is_in_doubt)) return {};
    const std::string id = id_of(fmt::format("{}/{}/{}", stamp_.epoch, stamp_.counter, ++probes_));
    Result<> answer = endpoint_.post(id, "[]");
    if (answer) trust_receiver();
    if (answer || answer.error().remedy != Remedy::reject) return answer;
    // It may just dislike empty batches. The engine parks nothing before the whole batch has been
    // answered, so the next events can still tell.
    if (!is_in_doubt && unanswered_ > 1) return {};
    // Only once: if it recovered in the middle of a later attempt, good events would be parked.
    refusals_ = refusals_before_doubt;
    std::erase_if(answers_, [](const auto& known) { return !known.second; });
    return retry(
        fmt::format("{} refuses each event that it is sent, and answers even an empty batch with "
                    "{}, so the sink waits rather than park events that may be good",
                    origin_, answer.error().code),
        "check the secret, and have the receiver accept the JSON array [], so that events which "
        "it still refuses are parked");
  }

  std::string origin_;
  Endpoint endpoint_;
  std::string sender_;
  bool has_accepted_ = false;  ///< Anything, since the start.
  int refusals_ = 0;
  std::size_t unanswered_ = 0;  ///< Events of the batch that the engine is halving.
  std::uint64_t probes_ = 0;

  /// The final answers to the batches that bore this stamp. After an error the engine begins its
  /// halving anew, which would repeat accepted halves, and never get past a rate limit.
  Stamp stamp_;
  std::unordered_map<std::uint64_t, Result<>> answers_;
};

}  // namespace
}  // namespace leafcutter::webhook

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_webhook_sink(const SinkConfig& sink,
                                                const WebhookSinkConfig& own) {
  return std::make_unique<webhook::WebhookSink>(sink, own);
}

}  // namespace leafcutter
