#include "sinks/jsonl/jsonl_sink.h"

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_jsonl_sink(const SinkConfig& /*sink*/,
                                              const JsonLinesSinkConfig& /*own*/) {
  return halt("this version has no jsonl sink");
}

}  // namespace leafcutter
