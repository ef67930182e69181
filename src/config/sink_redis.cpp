#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& /*place*/, SinkConfig& /*sink*/) {
  return node.location.refuse("this version has no redis sink");
}

}  // namespace

SinkType redis_type() { return {"redis", {}, false, read}; }

}  // namespace leafcutter::config
