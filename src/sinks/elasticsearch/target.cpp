#include "sinks/elasticsearch/target.h"

#include <fmt/format.h>

#include <algorithm>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "sinks/elasticsearch/faults.h"

namespace leafcutter::search {
namespace {

Failure unusable(const std::string& target, std::string_view why) {
  return halt(fmt::format("{} cannot be a target: {}", target, why), "choose another target");
}

Result<> place(Index index, const std::string& name, Target& target) {
  const bson::Value alias = index.aliases[name];
  if (alias["filter"] || alias["index_routing"] || alias["search_routing"]) {
    return unusable(name, "it is an alias with a filter or with routing");
  }
  if (alias || index.name == name) {
    if (target.live) return unusable(name, "it is an alias over several indexes");
    target.live = std::move(index);
  } else if (index.is_marked && index.aliases[next_alias(name)] && !target.next) {
    target.next = std::move(index);
  } else if (index.is_marked && index.aliases[retired_alias(name)]) {
    target.retired.push_back(std::move(index));
  }
  return {};
}

/// Blank aliases, and those of other targets, count as no mark.
Result<> read_mark(Index& index, const std::string& target) {
  for (const auto& [alias, definition, bytes] : index.aliases.view()) {
    if (!alias.starts_with(target + std::string(mark_infix))) continue;
    LC_ASSIGN(Mark mark, Mark::read(text_in_alias(definition), index.name));
    if (mark.target != target) continue;
    index.mark = std::move(mark);
    index.is_marked = true;
  }
  return {};
}

}  // namespace

bson::Builder& open_action(bson::Builder& actions, std::string_view action, const Index& index) {
  return actions.open("").open(action).text("index", index.name);
}

void remove_or_fail(bson::Builder& actions, const Index& index, std::string_view alias) {
  open_action(actions, "remove", index).text("alias", alias).boolean("must_exist", true);
  actions.close().close();
}

Result<> change_aliases(Cluster& cluster, const Index& index, bson::Builder& actions) {
  Result<> changed = cluster.change(http::Method::post, "/_aliases", actions.finish().view());
  if (changed) return {};
  if (changed.error().code == 404) return outrun(index.mark.target);
  // OpenSearch cannot check a filter there, and answers with an internal error.
  if (index.settings["index.verified_before_close"].as_string() == "true") {
    return retry(index.name + " is closed", "open the index");
  }
  return changed;
}

Result<> save_mark(Cluster& cluster, const Index& index, std::span<const std::string> writers) {
  const Mark& mark = index.mark;
  const std::string json = mark.json();
  bson::Builder actions;
  actions.open_array("actions");
  std::string previous;
  bool is_news = false;
  for (const auto& [alias, definition, bytes] : index.aliases.view()) {
    if (alias.contains(mark_infix)) {
      remove_or_fail(actions, index, alias);
      previous += alias;
      is_news |= text_in_alias(definition) != json;
    } else if (!writers.empty() && alias.contains(alias_infix) &&
               alias != next_alias(mark.target) && !std::ranges::contains(writers, alias)) {
      remove_or_fail(actions, index, alias);
      is_news = true;
    }
  }
  open_action(actions, "add", index).text("alias", mark.alias_after(previous));
  if (previous.empty()) {
    // With nothing to compare, two could both win. All that come next see the first blank one.
    actions.splice(alias_holding("{}").view());
    LC_TRY(change_aliases(cluster, index, actions));
    return outrun(mark.target);
  }
  actions.splice(alias_holding(json).view()).close().close();
  for (const std::string& alias : writers) {
    if (index.aliases[alias]) continue;
    open_action(actions, "add", index).text("alias", alias).close().close();
    is_news = true;
  }
  return is_news ? change_aliases(cluster, index, actions) : Result<>();
}

Result<Target> look_at(Cluster& cluster, const std::string& target) {
  const std::string names =
      fmt::format("{},{},{}", target, next_alias(target), retired_alias(target));
  LC_ASSIGN(
      const bson::OwnedDocument found,
      cluster.call(http::Method::get,
                   path_of(names) + "?ignore_unavailable=true&flat_settings=true&filter_path=" +
                       http::escape("error,*.aliases,*.settings,*.data_stream")));
  Target result;
  for (const auto& [name, about, bytes] : found.view()) {
    if (about["data_stream"]) return unusable(target, "it is a data stream");
    Index index{.name = std::string(name),
                .aliases = bson::OwnedDocument(about["aliases"].as_document()),
                .settings = bson::OwnedDocument(about["settings"].as_document())};
    LC_TRY(read_mark(index, target));
    LC_TRY(place(std::move(index), target, result));
  }
  if (result.next && result.live && result.live->mark.roster.is_shared()) {
    // Begun by a process that had the target to itself, and that nobody will finish.
    result.retired.push_back(*std::exchange(result.next, std::nullopt));
  }
  return result;
}

Result<std::vector<Mark>> find_marks(Cluster& cluster, const Owner& owner,
                                     const std::string& pattern) {
  std::vector<Mark> marks;
  for (const std::string& names : {std::string("*"), pattern}) {
    const auto found = cluster.call(
        http::Method::get, path_of(names) + "/_alias" + path_of(fmt::format("*{}*", mark_infix)));
    if (!found && found.error().code == 403) continue;
    if (!found) return Failure(found.error());
    for (const auto& [name, about, bytes] : found->view()) {
      for (const bson::Element& alias : about["aliases"].as_document()) {
        // One of a newer format matters only if it is a target's, and look_at refuses that.
        const auto mark = Mark::read(text_in_alias(alias.value), name);
        if (mark && mark->is_of(owner)) marks.push_back(*mark);
      }
    }
    break;
  }
  return marks;
}

Result<> refresh(Cluster& cluster, const std::string& index) {
  LC_ASSIGN(const auto reply, cluster.call(http::Method::post, path_of(index) + "/_refresh"));
  if (reply["_shards"]["failed"].as_integer() == 0) return {};
  return retry(fmt::format("a shard of {} cannot be refreshed", index));
}

Result<std::uint64_t> count_documents(Cluster& cluster, const std::string& index) {
  LC_TRY(refresh(cluster, index));
  LC_ASSIGN(const auto counted, cluster.call(http::Method::get, path_of(index) + "/_count"));
  LC_TRY(check_shards(counted, index));
  return static_cast<std::uint64_t>(counted["count"].as_integer());
}

Result<std::optional<bson::OwnedDocument>> mappings_of(Cluster& cluster, const std::string& index,
                                                       std::string_view parts) {
  const std::string path = path_of(index) + "/_mapping?filter_path=" +
                           http::escape(fmt::format("error,*.mappings.{}", parts));
  LC_ASSIGN(const http::Reply reply, cluster.send({.url = path, .longest_reply = longest_answer}));
  if (!reply.body.starts_with('{')) return unreadable_reply();
  return bson::from_plain_json(reply.body).transform([&](const bson::OwnedDocument& found) {
    return bson::OwnedDocument(found[index]["mappings"].as_document());
  });
}

Result<> check_shards(const bson::OwnedDocument& reply, const std::string& index) {
  const bson::Value shards = reply["_shards"];
  if (shards && shards["successful"].as_integer() == shards["total"].as_integer() &&
      reply["timed_out"].as_integer() == 0) {
    return {};
  }
  return retry(fmt::format("not every shard of {} answers", index));
}

}  // namespace leafcutter::search
