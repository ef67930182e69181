#include "config/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "config/sections.h"
#include "config/spelling.h"
#include "config/target.h"
#include "config/values.h"

namespace leafcutter {
namespace config {
namespace {

constexpr std::size_t largest_file = mebibyte;

Result<std::string> read_name(const Node& node) {
  LC_ASSIGN(std::string name, read_text(node));
  LC_TRY(check_name(name, node.location));
  return name;
}

Result<std::string> read_hash_key(const Node& node) {
  return node.is_list() || node.is_map() ? read_text(node) : node.text;
}

Result<> check_http(const Node& root) {
  const Node* http = root.find("http");
  if (http == nullptr || read_boolean(*http) == false) return {};
  return http->location.refuse("this version has no HTTP server", "remove \"http\", or set it off");
}

Result<> check_hash_key(const Config& config, const std::vector<CollectionRules>& entries) {
  for (const CollectionRules& entry : entries) {
    if (entry.hash.empty() || !config.hash_key.empty()) continue;
    return entry.hash.front().location.refuse(
        "\"hash\" needs a hash_key that is not empty",
        "add hash_key: ${HASH_KEY}, and set the variable to a long random secret");
  }
  return {};
}

Result<> check_selectable(const Config& config, const CollectionRules& wanted) {
  std::vector<std::string> names;
  for (const CollectionRules& entry : config.collections) {
    if (entry.pattern.overlaps(wanted.pattern)) return {};
    names.push_back(entry.pattern.parts.text());
  }
  const std::string name = wanted.pattern.parts.text();
  const auto meant = nearest(name, Words(names.begin(), names.end()));
  return wanted.location.refuse(quote_name(name) + " is not among the file's collections",
                                meant ? "did you mean " + quote_name(*meant) + "?"
                                      : "add it to the top-level \"collections\"");
}

/// Empty unless the sink writes a file.
std::filesystem::path file_of(const SinkConfig& sink) {
  if (const auto* sqlite = std::get_if<SqliteSinkConfig>(&sink.type)) return sqlite->path;
  if (const auto* lines = std::get_if<JsonLinesSinkConfig>(&sink.type)) return lines->path;
  return {};
}

Result<> check_whole(const Config& config) {
  LC_TRY(check_hash_key(config, config.collections));
  for (const SinkConfig& sink : config.sinks) {
    LC_TRY(check_hash_key(config, sink.collections));
    for (const CollectionRules& entry : sink.collections) LC_TRY(check_selectable(config, entry));
    if (!config.source.match.empty() && sink.role != Role::log) {
      return sink.location.refuse(
          "source.match is for logs only, and sink " + sink.name + " would miss changes",
          "filter with \"where\" under a collection, or give the logs a file of their own");
    }
    if (config.state.type == StoreType::sqlite &&
        resolved(file_of(sink)) == resolved(config.state.path)) {
      return sink.location.refuse("the path of sink " + sink.name + " is the state file",
                                  "give each a file of its own");
    }
  }
  if (config.source.kafka) LC_TRY(check_worker(config));
  return check_routes(config);
}

/// Google's are large, and the process is to peak no higher with them than without.
std::size_t memory_for_libraries(const Config& config) {
  const bool has_bigquery = std::ranges::any_of(config.sinks, [](const SinkConfig& sink) {
    return std::holds_alternative<BigQuerySinkConfig>(sink.type);
  });
  return has_bigquery ? std::min(16 * mebibyte, config.memory / 4) : 0;
}

Result<Config> read_config(const Node& root, const std::filesystem::path& file) {
  constexpr std::string_view place = "the file";
  LC_TRY(check_keys(
      root, place,
      {"name", "source", "collections", "hash_key", "sinks", "state", "memory", "http"}));
  LC_TRY(check_http(root));
  Config config{.name = file.stem().string()};
  config.state.path = file.parent_path() / (config.name + "-state.db");
  LC_TRY(read_optional(root, "name", config.name, read_name));
  LC_ASSIGN(const Node* source, require(root, "source", place, "{uri: \"${MONGODB_URI}\"}"));
  LC_ASSIGN(config.source, read_source(*source));
  std::optional<KafkaSourceConfig>& kafka = config.source.kafka;
  if (kafka && kafka->group.empty()) kafka->group = config.name;
  if (kafka && root.find("collections") == nullptr) {
    config.collections.push_back({.pattern = {{"*", "*"}}, .location = kafka->topics_location});
  } else {
    LC_ASSIGN(const Node* collections, require(root, "collections", place, "[shop.orders]"));
    LC_ASSIGN(config.collections, read_collections(*collections));
  }
  LC_TRY(read_optional(root, "hash_key", config.hash_key, read_hash_key));
  LC_ASSIGN(const Node* sinks,
            require(root, "sinks", place, "{copy: {type: sqlite, path: copy.db}}"));
  LC_ASSIGN(config.sinks, read_sinks(*sinks));
  LC_TRY(read_optional(root, "state", config.state, read_state));
  LC_TRY(read_optional(root, "memory", config.memory, read_size, "1MiB", "1TiB"));
  config.memory -= memory_for_libraries(config);
  LC_TRY(check_whole(config));
  return config;
}

std::optional<std::string> process_variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no variable is set once there are threads.
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace
}  // namespace config

Result<Config> parse_config(std::string_view text, const std::filesystem::path& file,
                            const Environment& environment) {
  if (text.size() > config::largest_file) {
    return Location{file.string(), 1}.refuse("the file is larger than 1MiB",
                                             "check that it is the configuration file");
  }
  LC_ASSIGN(const config::Node root, config::parse_yaml(text, file.string(), environment));
  return config::read_config(root, file);
}

Result<Config> load_config(const std::filesystem::path& file) {
  std::string text(config::largest_file + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), std::ssize(text));
  if (stream.fail() && !stream.eof()) {
    const std::string reason = std::generic_category().message(errno);
    // A URI given in place of the file may hold a password.
    const std::string name = file.string().contains("://") ? "the URI" : file.string();
    return bad_input(fmt::format("cannot read {}: {}", name, reason),
                     "name the configuration file with -c FILE");
  }
  text.resize(stream.gcount());
  return parse_config(text, file, config::process_variable);
}

}  // namespace leafcutter
