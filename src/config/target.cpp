#include "config/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/merged_rules.h"
#include "config/spelling.h"

namespace leafcutter {
namespace {

bool is_sqlite(const SinkConfig& sink) {
  return std::holds_alternative<SqliteSinkConfig>(sink.type);
}

Result<std::string> fill_in(const SinkConfig& sink, const Namespace& name) {
  constexpr std::string_view database = "{db}";
  constexpr std::string_view collection = "{collection}";
  std::string target;
  for (std::string_view rest = sink.target; !rest.empty();) {
    if (rest.starts_with(database)) {
      target += name.database;
      rest.remove_prefix(database.size());
    } else if (rest.starts_with(collection)) {
      target += name.collection;
      rest.remove_prefix(collection.size());
    } else if (rest.starts_with('{') || rest.starts_with('}')) {
      return sink.target_location.refuse(
          fmt::format("the target of sink {} has an unknown placeholder", sink.name),
          "use {db} and {collection}");
    } else {
      target += rest.front();
      rest.remove_prefix(1);
    }
  }
  return target;
}

/// What to do about a target that the sink may not write; empty if it may.
std::string_view objection_to(const SinkConfig& sink, const std::string& target) {
  if (is_sqlite(sink)) {
    const std::string lower = ascii_lower(target);
    const bool reserved = lower.starts_with("sqlite_") || lower.starts_with("_leafcutter");
    return reserved ? "set a target that starts with neither sqlite_ nor _leafcutter" : "";
  }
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

bool same_destination(const SinkConfig& left, const SinkConfig& right) {
  if (is_sqlite(left) != is_sqlite(right)) return false;
  if (is_sqlite(left)) {
    return same_file(std::get<SqliteSinkConfig>(left.type).path,
                     std::get<SqliteSinkConfig>(right.type).path);
  }
  return std::get<MongoSinkConfig>(left.type).uri == std::get<MongoSinkConfig>(right.type).uri;
}

/// The collections that the sink is sure to take if they exist. A pattern is among them under its
/// own spelling, which stands for the names that only it and wider patterns match.
std::set<Namespace> spelled_names(const Config& config, const SinkConfig& sink) {
  std::set<Namespace> names;
  for (const auto* entries : {&config.collections, &sink.collections}) {
    for (const CollectionRules& entry : *entries) {
      if (is_routed(config, sink, entry.pattern.parts)) names.insert(entry.pattern.parts);
    }
  }
  return names;
}

struct Claim {
  const SinkConfig* sink;
  Namespace source;
};

}  // namespace

bool is_routed(const Config& config, const SinkConfig& sink, const Namespace& name) {
  const auto matches = [&](const CollectionRules& entry) { return entry.pattern.matches(name); };
  return std::ranges::any_of(config.collections, matches) &&
         (sink.collections.empty() || std::ranges::any_of(sink.collections, matches));
}

Result<std::string> target_name(const SinkConfig& sink, const Namespace& name) {
  LC_ASSIGN(std::string target, fill_in(sink, name));
  if (const std::string_view hint = objection_to(sink, target); !hint.empty()) {
    return sink.target_location.refuse(
        fmt::format("sink {} cannot write {} to the target {}", sink.name, quote_name(name.text()),
                    quote_name(target)),
        std::string(hint));
  }
  return target;
}

Result<> check_routes(const Config& config) {
  std::map<std::string, std::vector<Claim>> claims;
  for (const SinkConfig& sink : config.sinks) {
    for (const Namespace& name : spelled_names(config, sink)) {
      LC_TRY(merge_rules(config, sink, name, {}));
      LC_ASSIGN(const std::string target, target_name(sink, name));
      if (!NamePattern{name}.names_one_collection()) continue;
      std::vector<Claim>& rivals = claims[is_sqlite(sink) ? ascii_lower(target) : target];
      for (const Claim& rival : rivals) {
        if (!same_destination(*rival.sink, sink)) continue;
        return sink.target_location.refuse(
            fmt::format("{} (sink {}) and {} (sink {}) have the same target {}",
                        quote_name(rival.source.text()), rival.sink->name, quote_name(name.text()),
                        sink.name, quote_name(target)),
            "set a target that tells them apart, with {db} and {collection}");
      }
      rivals.push_back({&sink, name});
    }
  }
  return {};
}

bool same_file(const std::filesystem::path& left, const std::filesystem::path& right) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code error;
    const auto real =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    return error ? path.lexically_normal() : real;
  };
  return resolved(left) == resolved(right);
}

}  // namespace leafcutter
