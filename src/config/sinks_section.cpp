#include <algorithm>
#include <array>

#include "config/sections.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

constexpr std::size_t largest_batch = 1'000'000;
constexpr auto unbuilt_types = std::to_array<std::string_view>(
    {"elasticsearch", "redis", "kafka", "bigquery", "jsonl", "webhook"});

Result<BatchLimits> read_batch(const Node& node) {
  LC_TRY(check_keys(node, "a sink's batch", {"documents", "bytes", "linger"}));
  BatchLimits batch;
  LC_TRY(read_optional(node, "documents", batch.documents, read_count, largest_batch));
  LC_TRY(read_optional(node, "bytes", batch.bytes, read_size, "1B", "1GiB"));
  LC_TRY(read_optional(node, "linger", batch.linger, read_duration, "60m"));
  return batch;
}

Result<Operations> read_operations(const Node& node) {
  if (node.text == "all") return Operations{};
  LC_ASSIGN(const std::vector<Node> items, read_list(node, "[insert, update], or write all"));
  if (items.empty()) {
    return node.location.refuse("\"operations\" is empty", "name at least one, or write all");
  }
  std::array<bool, 4> taken{};
  for (const Node& item : items) {
    LC_ASSIGN(const std::size_t operation,
              read_choice(item, {"insert", "update", "replace", "delete"}));
    taken.at(operation) = true;
  }
  return Operations{
      .insert = taken[0], .update = taken[1], .replace = taken[2], .remove = taken[3]};
}

Result<> check_sink_keys(const Node& node, const std::string& place, Words keys) {
  LC_TRY(check_absent(node, "images", "remove it; it is for sinks that log every change"));
  for (const char* key : {"type", "target", "collections", "deletes", "on_drop", "on_reject",
                          "operations", "adopt", "batch"}) {
    keys.emplace_back(key);
  }
  return check_keys(node, place, keys);
}

Result<> read_mongodb(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_TRY(check_sink_keys(node, place, {"uri", "indexes"}));
  LC_ASSIGN(const Node* uri, require(node, "uri", place, "${TARGET_URI}"));
  MongoSinkConfig own{.uri_location = uri->location};
  LC_ASSIGN(own.uri, read_mongodb_uri(*uri));
  LC_TRY(read_optional(node, "indexes", own.indexes, read_boolean));
  sink.type = std::move(own);
  sink.target = "{db}.{collection}";
  return {};
}

Result<> read_sqlite(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_TRY(check_sink_keys(node, place, {"path"}));
  LC_ASSIGN(const Node* path, require(node, "path", place, "copy.db"));
  SqliteSinkConfig own;
  LC_ASSIGN(own.path, read_file_path(*path));
  sink.type = std::move(own);
  sink.target = "{collection}";
  return {};
}

Result<> read_type(const Node& node, SinkConfig& sink) {
  const std::string place = "sink " + sink.name;
  const Node* type = node.find("type");
  if (type == nullptr) {
    // A misspelt "type" is better reported as such.
    LC_TRY(check_sink_keys(node, place, {"uri", "indexes", "path"}));
    return node.location.refuse(place + " needs \"type\"", "add type: mongodb or type: sqlite");
  }
  if (std::ranges::find(unbuilt_types, type->text) != unbuilt_types.end()) {
    return type->location.refuse("this version has no " + type->text + " sink",
                                 "use mongodb or sqlite");
  }
  LC_TRY(read_choice(*type, {"mongodb", "sqlite"}));
  return type->text == "mongodb" ? read_mongodb(node, place, sink) : read_sqlite(node, place, sink);
}

Result<SinkConfig> read_sink(const Node& node) {
  LC_TRY(check_name(node.key, node.location));
  if (!node.is_map()) {
    return node.location.refuse("each sink must be a map under a name of your choice",
                                "write it like copy: {type: sqlite, path: copy.db}");
  }
  const Node* target = node.find("target");
  SinkConfig sink{.name = node.key,
                  .location = node.location,
                  .target_location = (target != nullptr ? *target : node).location};
  LC_TRY(read_type(node, sink));
  LC_TRY(read_optional(node, "target", sink.target, read_text));
  LC_TRY(read_optional(node, "collections", sink.collections, read_collections));
  LC_TRY(
      read_optional(node, "deletes", sink.deletes, read_choice, Words{"hard", "soft", "ignore"}));
  LC_TRY(read_optional(node, "on_drop", sink.on_drop, read_choice, Words{"mirror", "keep"}));
  LC_TRY(read_optional(node, "on_reject", sink.on_reject, read_choice, Words{"park", "stop"}));
  LC_TRY(read_optional(node, "operations", sink.operations, read_operations));
  LC_TRY(read_optional(node, "adopt", sink.adopt, read_boolean));
  LC_TRY(read_optional(node, "batch", sink.batch, read_batch));
  return sink;
}

}  // namespace

Result<std::vector<SinkConfig>> read_sinks(const Node& node) {
  if (!node.is_map() || node.children.empty()) {
    return node.location.refuse("\"sinks\" must be a map with at least one sink",
                                "write it like {copy: {type: sqlite, path: copy.db}}");
  }
  std::vector<SinkConfig> sinks;
  for (const Node& child : node.children) {
    LC_ASSIGN(SinkConfig sink, read_sink(child));
    sinks.push_back(std::move(sink));
  }
  return sinks;
}

}  // namespace leafcutter::config
