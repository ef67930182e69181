#include "sinks/bigquery/keeper.h"

#include <fmt/format.h>

#include "base/log.h"
#include "warehouse/view.h"

namespace leafcutter::bigquery {
namespace {

using warehouse::changes_of;

constexpr std::chrono::seconds patrol_interval{5};

}  // namespace

bool Keeper::is_ours(const Table& table, const Namespace& source) const {
  return table.mark && table.mark->is_of(owner) && table.mark->source.name == source;
}

Failure Keeper::other_data(const Table& table, bool can_adopt) const {
  std::string whose = "its description has no mark of this pipeline";
  if (const std::optional<Mark>& mark = table.mark) {
    whose = fmt::format("pipeline {} writes {}{} to it", mark->pipeline, mark->source.name.text(),
                        mark->deployment == owner.deployment ? "" : " of another deployment");
  }
  return halt(fmt::format("{} holds other data: {}", dataset_.shown(table.name), whose),
              can_adopt ? fmt::format("choose another target, drop it, or set adopt: true in sink "
                                      "{} to take it over",
                                      sink_.name)
                        : "choose another target, or rename or drop it");
}

Result<Tenancy> Keeper::judge(const Table& changes, const Route& route) const {
  const bool is_marked = is_ours(changes, route.source);
  if (const std::string misfit = changes.misfit(); !misfit.empty()) {
    if (!is_marked) return other_data(changes, false);
    return halt(fmt::format("{} was altered: {}", dataset_.shown(changes.name), misfit),
                "undo that, or drop the table to have it copied again");
  }
  if (is_marked) return changes.mark->roster.holdings().empty() ? Tenancy::vacant : Tenancy::ours;
  if (!changes.mark) {
    LC_ASSIGN(const bool has_rows, dataset_.has_rows(changes));
    if (!has_rows) return Tenancy::vacant;
  }
  if (!sink_.adopt) return other_data(changes, true);
  return Tenancy::adopted;
}

Result<Keeper::Target> Keeper::look_at(const Route& route) const {
  Target target;
  LC_ASSIGN(target.changes, dataset_.table(changes_of(route.target)));
  if (target.changes) {
    LC_ASSIGN(target.tenancy, judge(*target.changes, route));
  }
  LC_ASSIGN(target.view, dataset_.table(route.target));
  // A table is never replaced by the view, since its rows would be lost.
  if (const auto& view = target.view;
      view && (!view->is_view() || (!is_ours(*view, route.source) && !sink_.adopt))) {
    return other_data(*view, view->is_view());
  }
  return target;
}

Result<std::vector<MarkedSource>> Keeper::marked() const {
  LC_ASSIGN(const std::vector<std::string> names, dataset_.table_names());
  std::vector<MarkedSource> sources;
  for (const std::string& name : names) {
    if (!name.ends_with(changes_of(""))) continue;
    LC_ASSIGN(const std::optional<Table> table, dataset_.table(name));
    if (table && !table->is_view() && table->mark && table->mark->is_of(owner)) {
      sources.push_back(table->mark->source);
    }
  }
  return sources;
}

/// The view of `orders_changes` would have the name of the table of `orders`.
Result<> Keeper::reserve_names(const Route& route) {
  const std::scoped_lock guard(mutex_);
  for (const std::string& name : {route.target, changes_of(route.target)}) {
    const Namespace& first = names_.try_emplace(name, route.source).first->second;
    if (first == route.source) continue;
    return sink_.target_location.refuse(
        fmt::format("{} and {} would both be written to {}", first.text(), route.source.text(),
                    dataset_.shown(name)),
        R"(give the target a suffix, as in "{collection}_v1", or leave one of them out)");
  }
  return {};
}

Result<TargetState> Keeper::inspect(const Route& route) {
  LC_TRY(reserve_names(route));
  LC_ASSIGN(Target target, look_at(route));
  const bool has_mark = target.changes && target.changes->mark;
  TargetState state =
      (has_mark ? target.changes->mark->roster : Roster()).state(target.tenancy, route.share);
  inspections_.note(route, state);
  const std::scoped_lock guard(mutex_);
  inspected_.insert_or_assign(route.target, std::move(target));
  return state;
}

Result<> Keeper::claim(const Route& route) {
  std::unique_lock guard(mutex_);
  auto inspected = inspected_.extract(route.target);
  guard.unlock();
  return contend([&]() -> Result<> {
    // Two calls fewer for each collection. If it has changed since, the claim is outrun.
    if (inspected) return claim_once(route, std::move(std::exchange(inspected, {}).mapped()));
    LC_ASSIGN(Target target, look_at(route));
    return claim_once(route, std::move(target));
  });
}

Result<> Keeper::claim_once(const Route& route, Target target) {
  const Mark plain{owner.pipeline, owner.deployment, {route.source}};
  Mark mark = plain;
  mark.source = {route.source, route.former_names, route.source_uuid};
  if (target.changes && target.changes->mark) {
    mark.roster = target.changes->mark->roster;
    mark.keys = target.changes->mark->keys;
  }
  if (target.tenancy == Tenancy::adopted &&
      mark.roster.state(Tenancy::adopted, route.share).highest_epoch >= epoch) {
    // Its rows would outrank ours. Starting over brings an epoch from the clock.
    return halt(dataset_.shown(target.changes->name) + " has later stamps", {}, Cause::target_gone);
  }
  LC_TRY(inspections_.claim(mark.roster, target.tenancy, {owner.holder, epoch}, route));
  if (!target.changes) {
    LC_ASSIGN(target.changes, dataset_.create_changes(changes_of(route.target), plain));
  }
  // A new table takes on its dataset's expiry, by which documents would drop out of the view.
  const bool is_new = target.tenancy == Tenancy::vacant;
  LC_TRY(dataset_.save_mark(*target.changes, mark, is_new));
  if (!is_new && target.changes->expires()) {
    log::warning("sink {}: rows of {} expire, and a document leaves the view with its last row",
                 sink_.name, dataset_.shown(target.changes->name));
  }
  LC_TRY(dataset_.save_view(route.target, std::move(target.view), plain,
                            warehouse::view_query(settings_, sink_.deletes, route)));
  const std::scoped_lock guard(mutex_);
  claims_[route.target] = {route.source, route.share, mark.keys};
  next_patrol_ = std::max(next_patrol_, std::chrono::steady_clock::now() + patrol_interval / 5);
  return {};
}

Result<Table> Keeper::claimed(const std::string& target, const Claim& claim) const {
  const std::string shown = dataset_.shown(changes_of(target));
  LC_ASSIGN(std::optional<Table> table, dataset_.table(changes_of(target)));
  const Holding holding{owner.holder, epoch};
  if (table && is_ours(*table, claim.source) && table->misfit().empty()) {
    if (table->mark->roster.supersedes(holding, claim.share)) return superseded(shown);
    if (table->mark->roster.holds(holding, claim.share)) return *std::move(table);
  } else if (table && table->mark && !is_ours(*table, claim.source)) {
    // Starting over would adopt it back.
    return other_data(*table, false);
  }
  return halt(shown + " was dropped, replaced or altered", {}, Cause::target_gone);
}

Result<> Keeper::confirm(const Route& route) const {
  LC_TRY(claimed(route.target, {route.source, route.share}));
  return {};
}

Result<> Keeper::patrol() {
  std::unique_lock guard(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_patrol_ || claims_.empty()) return {};
  next_patrol_ = now + patrol_interval;
  const auto next = claims_.upper_bound(patrolled_);
  const auto [target, claim] = next != claims_.end() ? *next : *claims_.begin();
  patrolled_ = target;
  guard.unlock();
  const Result<Table> table = claimed(target, claim);
  // Appends may work while the other API is down.
  return table || table.error().remedy == Remedy::retry ? Result<>() : Failure(table.error());
}

Result<bson::KeyType> Keeper::key_type(const Route& route, bson::Value id) {
  const auto known = [&] {
    const std::scoped_lock guard(mutex_);
    return claims_[route.target].keys;
  };
  const bson::KeyType wanted = bson::key_type_of(id);
  if (known() != bson::KeyType::none || wanted == bson::KeyType::none) return known();
  const std::scoped_lock settling(settling_);
  if (known() != bson::KeyType::none) return known();
  LC_ASSIGN(const bson::KeyType settled, contend([&]() -> Result<bson::KeyType> {
              LC_ASSIGN(const Table table, claimed(route.target, {route.source, route.share}));
              Mark mark = *table.mark;
              if (mark.keys != bson::KeyType::none) return mark.keys;
              mark.keys = wanted;
              LC_TRY(dataset_.save_mark(table, mark, false));
              return wanted;
            }));
  const std::scoped_lock guard(mutex_);
  return claims_[route.target].keys = settled;
}

}  // namespace leafcutter::bigquery
