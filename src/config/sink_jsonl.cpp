#include <algorithm>

#include "config/sink_type.h"
#include "config/target.h"

namespace leafcutter::config {
namespace {

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_ASSIGN(const Node* path, require(node, "path", place, "changes.jsonl"));
  const Words standard_output{"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
  JsonLinesSinkConfig own;
  if (!std::ranges::contains(standard_output, path->text)) {
    LC_ASSIGN(own.path, read_file_path(*path));
  }
  sink.type = std::move(own);
  return {};
}

std::string place_of(const SinkConfig& sink, const std::string& /*target*/) {
  const std::filesystem::path& path = std::get<JsonLinesSinkConfig>(sink.type).path;
  return path.empty() ? "" : resolved(path).string();
}

}  // namespace

SinkType jsonl_type() {
  return {"jsonl", {"path", "format", "json"}, true, read, nullptr, place_of};
}

}  // namespace leafcutter::config
