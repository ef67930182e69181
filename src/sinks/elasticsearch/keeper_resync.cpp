#include <fmt/format.h>

#include <thread>

#include "base/log.h"
#include "bson/builder.h"
#include "sinks/elasticsearch/faults.h"
#include "sinks/elasticsearch/keeper.h"

namespace leafcutter::search {
namespace {

using namespace std::chrono_literals;
using bson::Builder;
using http::Method;

/// A new index is filled from the source, so it would lack them.
bool keeps_other_documents(const SinkConfig& sink) {
  return sink.deletes != Deletes::hard || sink.on_drop == OnDrop::keep || !sink.operations.all();
}

bool is_being_searched(Cluster& cluster, const Index& index) {
  const auto stats = cluster.call(Method::get, path_of(index.name) + "/_stats/search");
  return stats && (*stats)["_all"]["total"]["search"]["open_contexts"].as_integer() > 0;
}

}  // namespace

Result<> check_successor(const OwnTarget& target, const Route& route) {
  if (target.next || !target.live.mark.has_successor) return {};
  return halt(fmt::format("the index that was to replace {} was deleted", route.target), {},
              Cause::target_gone);
}

/// The server adds what it can to an index that exists, and refuses what would contradict it.
Result<> Keeper::apply_layout(Index& index, bool is_empty) const {
  Mark& mark = index.mark;
  Settings wanted = layout_.settings;
  bson::OwnedDocument mappings = layout_.mappings;
  if (mark.is_adopted) {
    // The list of dynamic templates is replaced as a whole, so its own must be sent again.
    LC_ASSIGN(const auto its_own, mappings_of(cluster_, index.name, "dynamic*"));
    if (!its_own) return unreadable_reply();
    mappings = merge_mappings(layout_.own_mappings.view(), its_own->view());
    if (is_empty) mappings = merge_mappings(mappings.view(), layout_.defaults.view());
    wanted = is_empty ? layout_.settings_around(index.settings.view()) : layout_.own_settings;
  }
  const std::string path = path_of(index.name);
  const bson::OwnedDocument settings = settings_to_change(wanted, index.settings.view());
  if (!settings.empty()) LC_TRY(cluster_.change(Method::put, path + "/_settings", settings.view()));

  mark.layout = layout_.fingerprint;
  Builder body;
  body.splice(mappings.view());
  if (!layout_.meta.empty()) body.document("_meta", layout_.meta.view());
  return cluster_.change(Method::put, path + "/_mapping", body.finish().view());
}

Result<> Keeper::keep_in_place(Index& live, std::string_view reason) const {
  live.mark.has_successor = false;
  if (live.mark.layout == layout_.fingerprint) return {};
  return explain_layout(
      apply_layout(live),
      fmt::format("{} {}, so it is not built anew: undo the change of mappings or "
                  "settings, or delete the index and lose what only it holds",
                  live.name, reason));
}

/// For the same documents and layout it inherits the types of the fields. Else the first document
/// of the copy would decide them anew, and may be the odd one.
Result<> Keeper::create_successor(const Index& live, std::uint64_t generation,
                                  const Route& route) const {
  const Mark mark = renewed({.roster = live.mark.roster,
                             .generation = generation,
                             .keys = live.mark.keys,
                             .layout = layout_.fingerprint,
                             .contents = Mark::contents_of(route)},
                            route);
  const std::string alias = next_alias(route.target);
  if (live.mark.layout == mark.layout && live.mark.contents == mark.contents) {
    LC_ASSIGN(const auto fields, mappings_of(cluster_, live.name, "properties"));
    if (fields) {
      // They may rest on a setting that was made by hand, such as an analyzer.
      Result<> created = create(mark, alias, layout_.with_fields_of(fields->view()).view());
      if (created || created.error().cause != Cause::bad_input) return created;
    }
    log::warning("sink {}: the fields of {} cannot be carried over, so they are mapped anew",
                 sink_.name, live.name);
  }
  return create(mark, alias, layout_.mappings.view());
}

Result<OwnTarget> Keeper::begin_resync(const Route& route) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  // No holder could tell when the others have filled a new index. Its layout came with the claim.
  if (!route.share.is_whole()) return target;
  Index& live = target.live;
  Mark& mark = live.mark;
  const bool is_current = mark.layout == layout_.fingerprint;
  // An adopted index has mappings that only its maker knows, until the file gives others.
  const bool stays = keeps_other_documents(sink_) || (mark.is_adopted && is_current);
  const std::uint64_t generation = target.newest().mark.generation + 1;
  // One that has refused documents would count them twice.
  if (target.next &&
      (stays || target.next->mark.layout != layout_.fingerprint || target.next->mark.refused > 0)) {
    LC_TRY(remove(*target.next));
    target.next.reset();
  }
  if (stays) {
    LC_TRY(keep_in_place(live, "may hold documents that the source lacks"));
    LC_TRY(save_mark(cluster_, live));
    return claimed(route);
  }
  if (!target.next) LC_TRY(create_successor(live, generation, route));
  mark.has_successor = true;
  LC_TRY(save_mark(cluster_, live));
  return claimed(route);
}

Result<OwnTarget> Keeper::count_refusals(const Route& route, std::string_view index,
                                         std::uint64_t count) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  if (!target.next || target.next->name != index) return target;
  target.next->mark.refused += count;
  LC_TRY(save_mark(cluster_, *target.next));
  return target;
}

Result<> Keeper::check_fitness(const Index& next, const Index& live) const {
  if (next.mark.refused == 0) return {};
  LC_ASSIGN(const std::uint64_t taken, count_documents(cluster_, next.name));
  if (next.mark.refused <= taken) return {};
  LC_ASSIGN(const std::uint64_t shown, count_documents(cluster_, live.name));
  if (shown <= taken) return {};
  return halt(
      fmt::format("the new index {} has refused about {} documents and holds {}, so {} stays with "
                  "the old one, which holds {}",
                  next.name, next.mark.refused, taken, live.mark.target, shown),
      fmt::format("`rejects list` says why; correct mappings or settings of sink {}, or exclude "
                  "the field, and start again to have it built anew",
                  sink_.name));
}

Result<OwnTarget> Keeper::switch_to_next(const Route& route) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  const Index& old = target.live;
  LC_TRY(check_successor(target, route));
  if (!target.next) return target;
  const Index& next = *target.next;
  LC_TRY(check_fitness(next, old));
  LC_TRY(refresh(cluster_, next.name));

  Builder body;
  body.open_array("actions");
  // An index cannot stay beside an alias of its own name.
  const bool is_in_the_way = old.name == route.target;
  for (const auto& [alias, definition, bytes] : old.aliases.view()) {
    if (!is_in_the_way) remove_or_fail(body, old, alias);
    // The mark is put back at once: its removal only makes sure that nobody has claimed meanwhile.
    const bool stays = !is_in_the_way && alias.contains(mark_infix);
    if (!stays && alias.contains(alias_infix)) continue;
    open_action(body, "add", stays ? old : next)
        .text("alias", alias)
        .splice(definition.as_document());
    body.close().close();
  }
  if (is_in_the_way) {
    open_action(body, "remove_index", old).close().close();
    open_action(body, "add", next).text("alias", route.target).close().close();
  } else {
    open_action(body, "add", old).text("alias", retired_alias(route.target)).close().close();
  }
  open_action(body, "remove", next).text("alias", next_alias(route.target));
  LC_TRY(change_aliases(cluster_, old, body));
  log::info("sink {}: {} now reads from the new index {}", sink_.name, route.target, next.name);
  return claimed(route);
}

Result<> Keeper::remove_retired(const OwnTarget& target) const {
  for (const Index& index : target.retired) {
    constexpr int most_pauses = 40;
    for (int pauses = 0; pauses < most_pauses; ++pauses) {
      std::this_thread::sleep_for(250ms);
      if (!is_being_searched(cluster_, index)) break;
    }
    LC_TRY(remove(index));
  }
  return {};
}

}  // namespace leafcutter::search
