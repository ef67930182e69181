#include "config/sink_type.h"
#include "config/spelling.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_ASSIGN(const Node* uri, require(node, "uri", place, "${TARGET_URI}"));
  MongoSinkConfig own{.uri_location = uri->location};
  LC_ASSIGN(own.uri, read_mongodb_uri(*uri));
  LC_TRY(read_optional(node, "indexes", own.indexes, read_boolean));
  sink.type = std::move(own);
  return {};
}

std::string_view settle_target(const SinkConfig& sink, std::string& target) {
  const Namespace parsed = Namespace::parse(target);
  if (!is_legal(parsed) || !sink.target.contains('.')) {
    return "set a target that is a legal database.collection, such as \"copy.{collection}\"";
  }
  // MongoDB refuses a database that differs from another only in case.
  if (is_reserved({ascii_lower(parsed.database), parsed.collection})) {
    return "set a target outside admin, config, local, system.* and _leafcutter";
  }
  return "";
}

std::string place_of(const SinkConfig& sink, const std::string& target) {
  return std::get<MongoSinkConfig>(sink.type).uri + '\0' + target;
}

}  // namespace

SinkType mongodb_type() {
  return {"mongodb", {"uri", "indexes"}, false, read, settle_target, place_of};
}

}  // namespace leafcutter::config
