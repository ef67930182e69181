#include "sinks/webhook/webhook_sink.h"

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_webhook_sink(const SinkConfig& /*sink*/,
                                                const WebhookSinkConfig& /*own*/) {
  return halt("this version has no webhook sink");
}

}  // namespace leafcutter
