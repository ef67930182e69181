#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "config/sections.h"
#include "config/sink_type.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

constexpr std::size_t largest_batch = 1'000'000;

Result<BatchLimits> read_batch(const Node& node, BatchLimits batch) {
  LC_TRY(check_keys(node, "a sink's batch", {"documents", "bytes", "linger"}));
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

Result<Images> read_images(const Node& node) {
  if (const auto wanted = read_boolean(node))
    return *wanted ? Images::where_recorded : Images::none;
  LC_TRY(read_choice(node, {"true", "false", "required"}));
  return Images::required;
}

Result<> read_log(const Node& node, LogConfig& log) {
  LC_TRY(read_optional(node, "format", log.format, read_choice,
                       Words{"event", "document", "debezium"}));
  LC_TRY(read_optional(node, "json", log.json, read_choice,
                       Words{"plain", "relaxed", "canonical", "legacy", "simplified"}));
  LC_TRY(read_optional(node, "images", log.images, read_images));
  if (log.images == Images::none || log.format != LogFormat::document) return {};
  return node.find("images")->location.refuse("the format document has no room for images",
                                              "use format: event");
}

Words keys_of(const SinkType& type) {
  Words keys = type.keys;
  const Words of_every_sink{"type", "collections", "deletes", "on_reject", "operations", "batch"};
  const Words of_its_role =
      type.is_log ? Words{"images", "on_drop", "adopt"} : Words{"target", "on_drop", "adopt"};
  keys.insert(keys.end(), of_every_sink.begin(), of_every_sink.end());
  keys.insert(keys.end(), of_its_role.begin(), of_its_role.end());
  return keys;
}

Result<const SinkType*> read_type(const Node& node, const std::string& place) {
  Words names;
  Words all_keys;
  for (const SinkType& type : sink_types()) {
    names.push_back(type.name);
    for (const std::string_view key : keys_of(type)) {
      if (!std::ranges::contains(all_keys, key)) all_keys.push_back(key);
    }
  }
  const Node* type = node.find("type");
  if (type == nullptr) {
    // A misspelt "type" is better reported as such.
    LC_TRY(check_keys(node, place, all_keys));
    return node.location.refuse(place + " needs \"type\"",
                                fmt::format("add one of {}", fmt::join(names, ", ")));
  }
  if (type->text == "opensearch") {
    return type->location.refuse("OpenSearch has no type of its own", "write type: elasticsearch");
  }
  LC_ASSIGN(const std::size_t chosen, read_choice(*type, names));
  return &sink_types()[chosen];
}

Result<> read_own_keys(const Node& node, SinkConfig& sink) {
  const std::string place = "sink " + sink.name;
  LC_ASSIGN(const SinkType* type, read_type(node, place));
  if (const Node* images = node.find("images"); images != nullptr && !type->is_log) {
    return images->location.refuse("\"images\" is for sinks that log every change", "remove it");
  }
  LC_TRY(check_keys(node, place, keys_of(*type)));
  if (type->is_log) {
    sink.role = Role::log;
    sink.log.server_name = sink.name;
    LC_TRY(read_log(node, sink.log));
  }
  return type->read(node, place, sink);
}

Result<> check_role(const Node& node, const SinkConfig& sink) {
  if (sink.shows_documents() || sink.deletes != Deletes::soft) return {};
  return node.find("deletes")->location.refuse(
      "sink " + sink.name + " holds no documents that it could mark as deleted",
      "use hard, which passes deletes on, or ignore");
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
  LC_TRY(read_own_keys(node, sink));
  LC_TRY(read_optional(node, "target", sink.target, read_text));
  LC_TRY(read_optional(node, "collections", sink.collections, read_collections));
  LC_TRY(
      read_optional(node, "deletes", sink.deletes, read_choice, Words{"hard", "soft", "ignore"}));
  LC_TRY(read_optional(node, "on_drop", sink.on_drop, read_choice, Words{"mirror", "keep"}));
  LC_TRY(read_optional(node, "on_reject", sink.on_reject, read_choice, Words{"park", "stop"}));
  LC_TRY(read_optional(node, "operations", sink.operations, read_operations));
  LC_TRY(read_optional(node, "adopt", sink.adopt, read_boolean));
  LC_TRY(read_optional(node, "batch", sink.batch, read_batch, sink.batch));
  LC_TRY(check_role(node, sink));
  return sink;
}

}  // namespace

const std::vector<SinkType>& sink_types() {
  static const std::vector types{mongodb_type(), sqlite_type(),  elasticsearch_type(),
                                 redis_type(),   jsonl_type(),   webhook_type(),
                                 kafka_type(),   bigquery_type()};
  return types;
}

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
