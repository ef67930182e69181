#include "rules/route.h"

#include "bson/builder.h"
#include "config/target.h"
#include "rules/hmac.h"

namespace leafcutter {
namespace {

bson::OwnedDocument stages_of(const MergedRules& rules) {
  bson::Builder stages(bson::Type::array);
  for (const bson::OwnedDocument& query : rules.where) {
    stages.open("").document("$match", query.view()).close();
  }
  for (const Stage& stage : rules.pipeline) stages.document("", stage.document.view());
  return stages.finish();
}

void add_paths(bson::Builder& out, std::string_view name, const std::vector<std::string>& paths) {
  out.open_array(name);
  for (const std::string& path : paths) out.text("", path);
  out.close();
}

/// A change to this form makes every existing copy resync.
std::string fingerprint_of(const Route& route, const SinkConfig& sink, std::string_view hash_key) {
  const MergedRules& rules = route.rules;
  bson::Builder facts;
  facts.text("target", route.target).array("stages", route.stages.view());
  if (rules.include) add_paths(facts, "include", *rules.include);
  add_paths(facts, "exclude", rules.exclude);
  add_paths(facts, "hash", rules.hash);
  facts.open("rename");
  for (const Rename& rename : rules.rename) facts.text(rename.from, rename.to);
  facts.close().int32("deletes", static_cast<std::int32_t>(sink.deletes));
  facts.boolean("insert", sink.operations.insert).boolean("update", sink.operations.update);
  facts.boolean("replace", sink.operations.replace).boolean("delete", sink.operations.remove);
  const HexDigest digest = hmac_sha256(rules.hash.empty() ? "no hash key in use" : hash_key,
                                       "fingerprint", facts.finish().view().bytes());
  return {digest.begin(), digest.end()};
}

}  // namespace

std::optional<PathFate> Route::fate_of(std::string_view path) const {
  if (rules.removes(path)) return std::nullopt;
  return PathFate{.path = rules.renamed(path), .hashed = rules.hashes(path)};
}

bool takes(const Config& config, const SinkConfig& sink, const Namespace& name) {
  return is_routed(config, sink, name);
}

Result<Route> make_route(const Config& config, const SinkConfig& sink, const Namespace& name,
                         std::span<const Namespace> former_names) {
  Route route{.source = name, .former_names = {former_names.begin(), former_names.end()}};
  route.share = config.partition.share();
  LC_ASSIGN(route.target, target_name(sink, name));
  LC_ASSIGN(route.rules, merge_rules(config, sink, name, former_names));
  route.stages = stages_of(route.rules);
  route.fields = FieldRules(route.rules, config.hash_key);
  route.columns = route.rules.columns;
  route.fingerprint = fingerprint_of(route, sink, config.hash_key);
  return route;
}

}  // namespace leafcutter
