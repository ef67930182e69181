#include "config/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/merged_rules.h"
#include "config/sink_type.h"
#include "config/spelling.h"

namespace leafcutter {
namespace {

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
  const auto settle = config::type_of(sink).settle_target;
  if (const std::string_view hint = settle != nullptr ? settle(sink, target) : ""; !hint.empty()) {
    return sink.target_location.refuse(
        fmt::format("sink {} cannot write {} to the target {}", sink.name, quote_name(name.text()),
                    quote_name(target)),
        std::string(hint));
  }
  return target;
}

Result<> check_routes(const Config& config) {
  std::map<std::pair<std::size_t, std::string>, Claim> claims;
  const auto first_claim = [&](const Claim& claim, const std::string& target) {
    const SinkConfig& sink = *claim.sink;
    const std::pair place(sink.type.index(), config::type_of(sink).place_of(sink, target));
    const auto [first, is_first] = claims.try_emplace(place, claim);
    return is_first ? nullptr : &first->second;
  };
  for (const SinkConfig& sink : config.sinks) {
    if (const Claim* rival = sink.role == Role::log ? first_claim({&sink}, {}) : nullptr) {
      return sink.location.refuse(
          fmt::format("sinks {} and {} write to the same place", rival->sink->name, sink.name),
          "give each its own");
    }
    for (const Namespace& name : spelled_names(config, sink)) {
      LC_TRY(merge_rules(config, sink, name, {}));
      LC_ASSIGN(const std::string target, target_name(sink, name));
      if (!sink.is_swept() || !NamePattern{name}.names_one_collection()) continue;
      if (const Claim* rival = first_claim({&sink, name}, target)) {
        return sink.target_location.refuse(
            fmt::format("{} (sink {}) and {} (sink {}) have the same target {}",
                        quote_name(rival->source.text()), rival->sink->name,
                        quote_name(name.text()), sink.name, quote_name(target)),
            "set a target that tells them apart, with {db} and {collection}");
      }
    }
  }
  return {};
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code error;
  const auto real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path.lexically_normal() : real;
}

}  // namespace leafcutter
