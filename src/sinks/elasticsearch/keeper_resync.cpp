#include <fmt/format.h>

#include <thread>

#include "base/log.h"
#include "bson/builder.h"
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

/// Until close() is called twice.
Builder& open_action(Builder& actions, std::string_view action, const Index& index) {
  return actions.open("").open(action).text("index", index.name);
}

}  // namespace

Result<> check_successor(const OwnTarget& target, const Route& route) {
  if (target.next || !target.live.mark.has_successor) return {};
  return halt(fmt::format("the index that was to replace {} was deleted", route.target), {},
              Cause::target_gone);
}

/// The server adds what it can to an index that exists, and refuses what would contradict it.
Result<> Keeper::apply_layout(Index& index) const {
  Mark& mark = index.mark;
  const std::string path = path_of(index.name);
  const bson::OwnedDocument settings = settings_to_change(
      mark.is_adopted ? layout_.own_settings : layout_.settings, index.settings.view());
  if (!settings.empty()) LC_TRY(cluster_.change(Method::put, path + "/_settings", settings.view()));

  mark.layout = layout_.fingerprint;
  if (!layout_.meta.empty()) index.meta = layout_.meta;
  Builder body;
  body.splice(mark.is_adopted ? layout_.own_mappings.view() : layout_.mappings.view());
  body.document("_meta", mark.within(index.meta.view()).view());
  return cluster_.change(Method::put, path + "/_mapping", body.finish().view());
}

Result<OwnTarget> Keeper::begin_resync(const Route& route) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  Index& live = target.live;
  Mark& mark = live.mark;
  const bool is_current = mark.layout == layout_.fingerprint;
  // An adopted index has mappings that only its maker knows, until the file gives others.
  const bool stays = keeps_other_documents(sink_) || (mark.is_adopted && is_current);
  const std::uint64_t generation = target.newest().mark.generation + 1;
  if (target.next && (stays || target.next->mark.layout != layout_.fingerprint)) {
    LC_TRY(remove(*target.next));
    target.next.reset();
  }
  if (stays) {
    mark.has_successor = false;
    LC_TRY(explain_layout(
        is_current ? save_mark(live) : apply_layout(live),
        fmt::format(
            "{} may hold documents that the source lacks, so it is not built anew: undo the "
            "change of mappings or settings, or delete the index and lose them",
            live.name)));
    return claimed(route);
  }
  if (!target.next) {
    const Mark successor{
        .generation = generation, .keys = mark.keys, .layout = layout_.fingerprint};
    LC_TRY(create(renewed(successor, route), next_alias(route.target)));
  }
  mark.has_successor = true;
  LC_TRY(save_mark(live));
  return claimed(route);
}

Result<OwnTarget> Keeper::switch_to_next(const Route& route) const {
  LC_ASSIGN(OwnTarget target, claimed(route));
  const Index& old = target.live;
  LC_TRY(check_successor(target, route));
  if (!target.next) return target;
  const Index& next = *target.next;
  LC_TRY(refresh(cluster_, next.name));

  Builder body;
  body.open_array("actions");
  // An index cannot stay beside an alias of its own name.
  const bool is_in_the_way = old.name == route.target;
  for (const auto& [alias, definition, bytes] : old.aliases.view()) {
    if (!is_in_the_way) open_action(body, "remove", old).text("alias", alias).close().close();
    if (alias.starts_with(alias_prefix(route.target))) continue;
    open_action(body, "add", next).text("alias", alias).splice(definition.as_document());
    body.close().close();
  }
  if (is_in_the_way) {
    open_action(body, "remove_index", old).close().close();
    open_action(body, "add", next).text("alias", route.target).close().close();
  } else {
    open_action(body, "add", old).text("alias", retired_alias(route.target)).close().close();
  }
  open_action(body, "remove", next).text("alias", next_alias(route.target));
  LC_TRY(cluster_.change(Method::post, "/_aliases", body.finish().view()));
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
