#include "sinks/elasticsearch/keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bson/builder.h"

namespace leafcutter::search {
namespace {

using bson::Builder;
using http::Method;

constexpr int counter_bits = 28;

/// Monstache's versions are seconds << 32, some by its own clock, which may be ahead.
std::uint64_t offset_above_monstache(std::uint64_t epoch) {
  constexpr std::uint64_t month = std::uint64_t{30} * 24 * 3600;
  // Its scale ends in 2038, and ours must go on from there.
  constexpr std::uint64_t last_second = (std::uint64_t{1} << 31) - (1 << 24);
  return (std::min(epoch + month, last_second) << 32) - (epoch << counter_bits);
}

Failure superseded(const Route& route) {
  return halt(fmt::format("a later run of this pipeline has taken over {}", route.target),
              "run only one process for each name");
}

KeyForm commonest_form(std::span<const bson::Value> ids, bool follows_monstache) {
  std::map<std::string, std::size_t> counts;
  std::string commonest;
  for (const bson::Value id : ids) {
    const std::string name = KeyForm::suiting(id, follows_monstache).name();
    if (!name.empty() && ++counts[name] > counts[commonest]) commonest = name;
  }
  return KeyForm::named(commonest);
}

}  // namespace

std::int64_t version_of(Stamp stamp, std::uint64_t offset) {
  const std::uint64_t version = offset + (stamp.epoch << counter_bits) + stamp.counter;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(version, INT64_MAX));
}

Keeper::Keeper(Cluster& cluster, const SinkConfig& sink, const SearchSinkConfig& own)
    : cluster_(cluster), sink_(sink), layout_(own) {}

bool Keeper::is_ours(const Index& index, const Route& route) const {
  return index.mark.is_of(owner) && index.mark.source.name == route.source;
}

Result<Tenancy> Keeper::judge(const Target& target, const Route& route) const {
  const std::optional<Index>& index = target.live ? target.live : target.next;
  if (!index) return Tenancy::vacant;
  if (is_ours(*index, route)) return target.live ? Tenancy::ours : Tenancy::vacant;
  std::string whose = "it has documents, and no mark of this pipeline";
  if (index->is_marked) {
    const Mark& mark = index->mark;
    whose = fmt::format("pipeline {} writes {}{} to it", mark.pipeline, mark.source.name.text(),
                        mark.deployment == owner.deployment ? "" : " of another deployment");
  } else {
    LC_ASSIGN(const std::uint64_t documents, count_documents(cluster_, index->name));
    if (documents == 0) return Tenancy::vacant;
  }
  if (sink_.adopt) return Tenancy::adopted;
  return halt(
      fmt::format("{} holds other data: {}", route.target, whose),
      fmt::format("choose another target, delete it, or set adopt: true in sink {} to overwrite it",
                  sink_.name));
}

Result<TargetState> Keeper::inspect(const Route& route) const {
  LC_ASSIGN(const Target target, look_at(cluster_, route.target));
  TargetState state;
  LC_ASSIGN(state.tenancy, judge(target, route));
  if (!target.live || !target.live->is_marked) return state;
  state.epoch = target.live->mark.epoch;
  if (state.tenancy != Tenancy::ours) return state;
  if (target.live->mark.has_successor && !target.next) {
    state.outdated = "the index that was to replace its target is gone";
  } else if (target.newest()->mark.layout != layout_.fingerprint) {
    state.outdated = "its mappings or settings have changed";
  }
  return state;
}

Result<OwnTarget> Keeper::claim(const Route& route) const {
  LC_ASSIGN(Target target, look_at(cluster_, route.target));
  LC_ASSIGN(const Tenancy tenancy, judge(target, route));
  if (tenancy == Tenancy::ours && target.live->mark.epoch > epoch) return superseded(route);
  for (const Index& index : target.retired) LC_TRY(remove(index));
  if (target.next && (tenancy != Tenancy::ours || !is_ours(*target.next, route))) {
    LC_TRY(remove(*target.next));
    target.next.reset();
  }
  if (!target.live) {
    LC_TRY(create(
        renewed({.layout = layout_.fingerprint, .contents = Mark::contents_of(route)}, route),
        route.target, layout_.mappings.view()));
    return claimed(route);
  }
  if (tenancy != Tenancy::ours) LC_TRY(adopt(*target.live, route, tenancy));
  if (target.next) {
    target.live->mark.has_successor = true;
    LC_TRY(renew(*target.next, route));
  }
  LC_TRY(renew(*target.live, route));
  return claimed(route);
}

Result<OwnTarget> Keeper::claimed(const Route& route) const {
  LC_ASSIGN(Target target, look_at(cluster_, route.target));
  const Failure gone =
      halt(fmt::format("index {} was deleted or replaced", route.target), {}, Cause::target_gone);
  if (!target.live || !target.live->is_marked) return gone;
  const Mark& mark = target.live->mark;
  if (!is_ours(*target.live, route)) {
    return halt(fmt::format("pipeline {} has adopted {}", mark.pipeline, route.target),
                "give each pipeline a target of its own");
  }
  if (mark.epoch > epoch) return superseded(route);
  const auto is_writable = [&](const Index& index) {
    return index.mark.epoch == epoch && index.aliases[index.mark.write_alias()];
  };
  if (!is_writable(*target.live) || (target.next && !is_writable(*target.next))) return gone;
  return OwnTarget{*std::move(target.live), std::move(target.next), std::move(target.retired)};
}

Result<OwnTarget> Keeper::settle_keys(const Route& route, std::span<const bson::Value> ids) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  for (Index* index : {&target.live, target.next ? &*target.next : nullptr}) {
    if (index == nullptr || !index->mark.keys.is_open()) continue;
    index->mark.keys = commonest_form(ids, target.live.mark.is_adopted);
    LC_TRY(save_mark(*index));
  }
  return target;
}

Mark Keeper::renewed(Mark mark, const Route& route) const {
  mark.pipeline = owner.pipeline;
  mark.deployment = owner.deployment;
  mark.target = route.target;
  mark.source = {route.source, route.former_names, route.source_uuid};
  mark.epoch = epoch;
  return mark;
}

Result<> Keeper::explain_layout(Result<> outcome, std::string hint) const {
  if (outcome || outcome.error().code != 400 || outcome.error().remedy != Remedy::halt) {
    return outcome;
  }
  return sink_.location.refuse(outcome.error().message, std::move(hint));
}

Result<> Keeper::create(const Mark& mark, const std::string& alias, bson::Document mappings) const {
  Builder body;
  // An alias has only one index to write to, so of two processes that race, one is refused.
  body.open("aliases").open(alias).boolean("is_write_index", true).close();
  body.open(mark.write_alias()).close().close();
  body.document("settings", settings_to_change(layout_.settings, {}).view());
  body.open("mappings").splice(mappings);
  body.document("_meta", mark.within(layout_.meta.view()).view());
  const std::string name = fmt::format("{}_{}_{}", mark.target, epoch, mark.generation);
  return explain_layout(cluster_.change(Method::put, path_of(name), body.finish().view()),
                        "check target, mappings and settings of sink " + sink_.name);
}

Result<> Keeper::adopt(Index& index, const Route& route, Tenancy tenancy) const {
  index.mark = renewed({.keys = index.mark.keys,
                        .version_offset = offset_above_monstache(epoch),
                        .is_adopted = true},
                       route);
  return explain_layout(
      apply_layout(index, tenancy == Tenancy::vacant),
      fmt::format("{} exists with other mappings or settings: take it over without these, and add "
                  "them afterwards to have a new index built",
                  index.name));
}

Result<> Keeper::renew(Index& index, const Route& route) const {
  index.mark = renewed(index.mark, route);
  // First, so that a process whose alias has gone finds out why.
  LC_TRY(save_mark(index));
  const std::string current = index.mark.write_alias();
  if (index.aliases[current]) return {};
  Builder body;
  body.open_array("actions");
  for (const auto& [alias, definition, bytes] : index.aliases.view()) {
    if (!alias.starts_with(alias_prefix(route.target)) || alias == next_alias(route.target))
      continue;
    body.open("").open("remove").text("index", index.name).text("alias", alias).close().close();
  }
  body.open("").open("add").text("index", index.name).text("alias", current);
  return cluster_.change(Method::post, "/_aliases", body.finish().view());
}

Result<> Keeper::save_mark(const Index& index) const {
  const bson::OwnedDocument meta = index.mark.within(index.meta.view());
  return cluster_.change(Method::put, path_of(index.name) + "/_mapping",
                         Builder().document("_meta", meta.view()).finish().view());
}

Result<> Keeper::remove(const Index& index) const {
  const Result<> removed = cluster_.change(Method::remove, path_of(index.name));
  return removed || removed.error().code == 404 ? Result<>() : removed;
}

}  // namespace leafcutter::search
