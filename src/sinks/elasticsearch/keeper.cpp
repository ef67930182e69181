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

Result<Tenancy> Keeper::judge(Target& target, const Route& route) const {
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
    // Another holder may have marked it, and written them, since it was seen.
    LC_ASSIGN(Target again, look_at(cluster_, route.target));
    if (again.live && again.live->is_marked) {
      target = std::move(again);
      return judge(target, route);
    }
  }
  if (sink_.adopt) return Tenancy::adopted;
  return halt(
      fmt::format("{} holds other data: {}", route.target, whose),
      fmt::format("choose another target, delete it, or set adopt: true in sink {} to overwrite it",
                  sink_.name));
}

Result<TargetState> Keeper::inspect(const Route& route) const {
  LC_ASSIGN(Target target, look_at(cluster_, route.target));
  LC_ASSIGN(const Tenancy tenancy, judge(target, route));
  const Mark mark = target.live ? target.live->mark : Mark();
  TargetState state = mark.roster.state(tenancy, route.share);
  if (state.tenancy != Tenancy::ours) return state;
  // The first holder to start changes a shared index, and each must index its documents again.
  const bool has_other_layout = route.share.is_whole()
                                    ? target.newest()->mark.layout != layout_.fingerprint
                                    : mark.roster.has_other_setup(route.share, layout_.fingerprint);
  if (mark.has_successor && !target.next) {
    state.outdated = "the index that was to replace its target is gone";
  } else if (has_other_layout) {
    state.outdated = "its mappings or settings have changed";
  }
  return state;
}

Result<OwnTarget> Keeper::claim(const Route& route) const {
  LC_ASSIGN(Target target, look_at(cluster_, route.target));
  LC_ASSIGN(const Tenancy tenancy, judge(target, route));
  Roster roster = target.live ? target.live->mark.roster : Roster();
  LC_ASSIGN(const std::vector<Holding> displaced,
            inspections.claim(roster, tenancy, holding(), route, layout_.fingerprint));
  for (const Index& index : target.retired) LC_TRY(remove(index));
  if (target.next && (tenancy != Tenancy::ours || !is_ours(*target.next, route))) {
    LC_TRY(remove(*target.next));
    target.next.reset();
  }
  if (!target.live) {
    LC_TRY(create_first(route, std::move(roster)));
    return claimed(route);
  }
  Index& live = *target.live;
  if (tenancy != Tenancy::ours) LC_TRY(adopt(live, route, tenancy));
  live.mark.roster = roster;
  if (roster.is_shared()) {
    LC_TRY(keep_in_place(live, "is shared with other processes"));
  } else if (target.next) {
    live.mark.has_successor = true;
    target.next->mark.roster = roster;
    LC_TRY(renew(*target.next, route, displaced));
  }
  LC_TRY(renew(live, route, displaced));
  // Only now, so that the process which was building it learns that it is superseded.
  if (roster.is_shared() && target.next) LC_TRY(remove(*target.next));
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
  const auto is_taken = [&](const Index& index) {
    return index.mark.roster.supersedes(holding(), route.share);
  };
  if (is_taken(*target.live) || (target.next && is_taken(*target.next))) {
    return superseded(route.target);
  }
  const auto is_writable = [&](const Index& index) {
    return index.mark.roster.holds(holding(), route.share) &&
           index.aliases[index.mark.write_alias(holding())];
  };
  if (!is_writable(*target.live) || (target.next && !is_writable(*target.next))) return gone;
  return OwnTarget{*std::move(target.live), std::move(target.next), std::move(target.retired)};
}

Result<OwnTarget> Keeper::settle_keys(const Route& route, std::span<const bson::Value> ids) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  for (Index* index : {&target.live, target.next ? &*target.next : nullptr}) {
    if (index == nullptr || !index->mark.keys.is_open()) continue;
    index->mark.keys = commonest_form(ids, target.live.mark.is_adopted);
    LC_TRY(save_mark(cluster_, *index));
  }
  return target;
}

Mark Keeper::renewed(Mark mark, const Route& route) const {
  mark.pipeline = owner.pipeline;
  mark.deployment = owner.deployment;
  mark.target = route.target;
  mark.source = {route.source, route.former_names, route.source_uuid};
  return mark;
}

Result<> Keeper::explain_layout(Result<> outcome, std::string hint) const {
  if (outcome || outcome.error().code != 400 || outcome.error().remedy != Remedy::halt) {
    return outcome;
  }
  return sink_.location.refuse(outcome.error().message, std::move(hint));
}

Result<> Keeper::create_first(const Route& route, Roster roster) const {
  const Mark mark = renewed({.roster = std::move(roster),
                             .layout = layout_.fingerprint,
                             .contents = Mark::contents_of(route)},
                            route);
  Result<> created = create(mark, route.target, layout_.mappings.view());
  if (created) return created;
  const Result<Target> now = look_at(cluster_, route.target);
  return now && now->live ? outrun(route.target) : created;
}

Result<> Keeper::create(const Mark& mark, const std::string& alias, bson::Document mappings) const {
  Builder body;
  // An alias has only one index to write to, so of two processes that race, one is refused.
  body.open("aliases").open(alias).boolean("is_write_index", true).close();
  body.document(mark.alias_after(""), alias_holding(mark.json()).view());
  body.open(mark.write_alias(holding())).close().close();
  body.document("settings", settings_to_change(layout_.settings, {}).view());
  body.open("mappings").splice(mappings);
  if (!layout_.meta.empty()) body.document("_meta", layout_.meta.view());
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

Result<> Keeper::renew(Index& index, const Route& route, std::span<const Holding> displaced) const {
  index.mark = renewed(index.mark, route);
  std::vector<std::string> writers;
  for (const Holding& each : index.mark.roster.holdings()) {
    std::string alias = index.mark.write_alias(each);
    if (each == holding() || (index.aliases[alias] && !std::ranges::contains(displaced, each))) {
      writers.push_back(std::move(alias));
    }
  }
  return save_mark(cluster_, index, writers);
}

Result<> Keeper::remove(const Index& index) const {
  const Result<> removed = cluster_.change(Method::remove, path_of(index.name));
  return removed || removed.error().code == 404 ? Result<>() : removed;
}

}  // namespace leafcutter::search
