#include "config/sink_type.h"
#include "config/spelling.h"
#include "config/target.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_ASSIGN(const Node* path, require(node, "path", place, "copy.db"));
  SqliteSinkConfig own;
  LC_ASSIGN(own.path, read_file_path(*path));
  sink.type = std::move(own);
  sink.target = "{collection}";
  return {};
}

std::string_view settle_target(const SinkConfig& /*sink*/, std::string& target) {
  const std::string lower = ascii_lower(target);
  const bool reserved = lower.starts_with("sqlite_") || lower.starts_with("_leafcutter");
  return reserved ? "set a target that starts with neither sqlite_ nor _leafcutter" : "";
}

std::string place_of(const SinkConfig& sink, const std::string& target) {
  return resolved(std::get<SqliteSinkConfig>(sink.type).path).string() + '\0' + ascii_lower(target);
}

}  // namespace

SinkType sqlite_type() { return {"sqlite", {"path"}, false, read, settle_target, place_of}; }

}  // namespace leafcutter::config
