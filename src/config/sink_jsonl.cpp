#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& /*place*/, SinkConfig& /*sink*/) {
  return node.location.refuse("this version has no jsonl sink");
}

}  // namespace

SinkType jsonl_type() { return {"jsonl", {}, true, read}; }

}  // namespace leafcutter::config
