#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& /*place*/, SinkConfig& /*sink*/) {
  return node.location.refuse("this version has no webhook sink");
}

}  // namespace

SinkType webhook_type() { return {"webhook", {}, true, read}; }

}  // namespace leafcutter::config
