#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& /*place*/, SinkConfig& /*sink*/) {
  return node.location.refuse("this version has no elasticsearch sink");
}

}  // namespace

SinkType elasticsearch_type() { return {"elasticsearch", {}, false, read}; }

}  // namespace leafcutter::config
