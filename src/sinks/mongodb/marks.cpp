#include "sinks/mongodb/marks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "clients/mongo_errors.h"
#include "sinks/mongodb/fence.h"

namespace leafcutter::mongo_sink {
namespace {

using bson::Builder;

struct Found {
  std::optional<Collection> collection;
  bson::OwnedDocument mark;  ///< Empty if there is none; it may be of an earlier collection.
  Tenancy tenancy = Tenancy::vacant;
};

bson::OwnedDocument mark_id(const Namespace& target) {
  return Builder().text("mark", target.collection).finish();
}

Result<std::vector<bson::OwnedDocument>> find(mongo::Connection& connection,
                                              const std::string& database,
                                              std::string_view collection, Builder& options) {
  Builder command;
  command.text("find", collection).splice(options.finish().view());
  return mongo::read_all(connection, database, command.finish());
}

Result<bson::OwnedDocument> load_mark(mongo::Connection& connection, const Namespace& target) {
  LC_ASSIGN(auto marks, find(connection, target.database, marks_collection,
                             Builder().open("filter").document("_id", mark_id(target).view())));
  if (marks.empty()) return bson::OwnedDocument();
  if (marks.front()["format"].as_integer() > format_version) {
    return halt(target.text() + " was written by a newer Leafcutter", "upgrade this one");
  }
  return std::move(marks.front());
}

Failure other_data(const Destination& destination, const Route& route, const std::string& whose) {
  return halt(
      fmt::format("{} holds other data: {}", route.target, whose),
      fmt::format("choose another target, drop it, or set adopt: true in sink {} to overwrite it",
                  destination.settings.name));
}

Result<Found> examine(const Destination& destination, mongo::Connection& connection,
                      const Route& route) {
  const Namespace target = Namespace::parse(route.target);
  Found found;
  LC_ASSIGN(found.mark, load_mark(connection, target));
  LC_ASSIGN(auto listed, mongo::list_collections(connection, target.database, target.collection));
  if (listed.empty()) return found;
  found.collection = std::move(listed.front());
  if (found.collection->uuid.empty()) {
    return halt(route.target + " is a view or a time series", "choose another target");
  }

  const bson::OwnedDocument& mark = found.mark;
  std::string whose = "it has documents, and no mark of this pipeline";
  if (mark["uuid"].as_binary() == found.collection->uuid) {
    const bool is_same_deployment = mark["deployment"].as_string() == destination.owner.deployment;
    if (is_same_deployment && mark["pipeline"].as_string() == destination.owner.pipeline &&
        mark["source"].as_string() == route.source.text()) {
      found.tenancy = Tenancy::ours;
      return found;
    }
    whose =
        fmt::format("pipeline {} writes {}{} to it", mark["pipeline"].as_string(),
                    mark["source"].as_string(), is_same_deployment ? "" : " of another deployment");
  } else {
    LC_ASSIGN(const auto any,
              find(connection, target.database, target.collection,
                   Builder().int32("limit", 1).document("projection", mongo::only_ids())));
    if (any.empty()) return found;
    // Another holder may have marked it, and written them, since the mark was read.
    LC_ASSIGN(const bson::OwnedDocument again, load_mark(connection, target));
    if (again.view() != mark.view()) return outrun(route.target);
  }
  if (!destination.settings.adopt) return other_data(destination, route, whose);
  found.tenancy = Tenancy::adopted;
  return found;
}

/// A target whose collation merges `_id`s that the source keeps apart would lose documents.
Result<> check_collation(const Destination& destination, mongo::Connection& connection,
                         const Route& route, const Found& found, bson::Document wanted) {
  const Collection& target = *found.collection;
  if (target.collation.empty() && !wanted.empty()) {
    log::warning("{} lacks the default collation of {}; drop it to have it made anew", route.target,
                 route.source.text());
  }
  if (target.collation.empty() || target.collation.view() == wanted) return {};
  const SinkConfig& settings = destination.settings;
  if (found.tenancy != Tenancy::ours || settings.deletes != Deletes::hard ||
      settings.on_drop != OnDrop::mirror) {
    return halt(fmt::format("{} has a default collation that would merge keys of {}", route.target,
                            route.source.text()),
                "drop it, or choose another target");
  }
  Builder command;
  // With the UUID, so that it spares the one that another holder has made in its place.
  command.text("drop", target.name.collection);
  command.binary("collectionUUID", target.uuid, mongo::uuid_subtype);
  const auto dropped = destination.change(connection, target.name.database, command);
  if (!dropped && dropped.error().cause != Cause::collection_replaced) {
    return Failure(dropped.error());
  }
  return halt(route.share.is_whole()
                  ? fmt::format("{} was dropped, since {} has another collation now", route.target,
                                route.source.text())
                  : route.target + " was dropped, since a shared target has no default collation",
              {}, Cause::target_gone);
}

/// The holders that this claim must shut out. The mark lists them, so that the next claim finishes
/// the work if this process dies first.
Result<std::vector<Holding>> to_shut_out(const Destination& destination, const Found& found,
                                         std::vector<Holding> displaced) {
  if (found.mark["pipeline"].as_string() != destination.owner.pipeline) return {};
  std::vector<Holding> listed;
  for (const auto& [place, each, bytes] : found.mark["displaced"].as_document()) {
    listed.push_back({std::string(each["holder"].as_string()),
                      static_cast<std::uint64_t>(each["epoch"].as_integer())});
  }
  LC_ASSIGN(listed, with_fences(destination, found.collection->name.database, std::move(listed)));
  for (Holding& each : listed) {
    if (!std::ranges::contains(displaced, each)) displaced.push_back(std::move(each));
  }
  // Our own earlier epochs are shut out by raising our fences.
  std::erase_if(displaced,
                [&](const Holding& each) { return each.holder == destination.owner.holder; });
  return displaced;
}

Result<> write_mark(const Destination& destination, mongo::Connection& connection,
                    const Route& route, const Found& found, const Roster& roster,
                    std::span<const Holding> displaced) {
  const Collection& target = *found.collection;
  Builder command;
  command.text("update", marks_collection).open_array("updates").open("").boolean("upsert", true);
  // Only over the mark that was examined: of two processes that race, one gets a duplicate key.
  command.open("q").document("_id", mark_id(target.name).view());
  const bson::Value revision = found.mark["revision"];
  command.value("revision", revision ? revision : bson::Value{bson::Type::null});
  command.close().open("u").int32("format", format_version);
  command.int64("revision", revision.as_integer() + 1);
  command.text("pipeline", destination.owner.pipeline)
      .text("deployment", destination.owner.deployment);
  command.binary("source_uuid", route.source_uuid);
  command.text("source", route.source.text()).binary("uuid", target.uuid, mongo::uuid_subtype);
  command.document("roster", roster.stored().view()).open_array("displaced");
  for (const auto& [holder, epoch] : displaced) {
    command.open("")
        .text("holder", holder)
        .int64("epoch", static_cast<std::int64_t>(epoch))
        .close();
  }
  command.close().open_array("former_names");
  for (const Namespace& name : route.former_names) command.text("", name.text());
  command.close().close().close().close();
  const auto written = destination.change(connection, target.name.database, command);
  if (written) return {};
  if (written.error().code != mongo::code::duplicate_key) return Failure(written.error());
  return outrun(route.target);
}

}  // namespace

Result<TargetState> inspect_target(const Destination& destination, const Route& route) {
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const Found found, contend([&] { return examine(destination, connection, route); }));
  return Roster::read(found.mark["roster"]).state(found.tenancy, route.share);
}

Result<Claimed> claim_target(const Destination& destination, const Route& route,
                             std::optional<bson::Document> collation) {
  const Namespace target = Namespace::parse(route.target);
  // Where deleted documents stay, "a" and a later "A" must both fit. So must they where they are
  // in different shares, whose writes come in any order.
  if (!route.share.is_whole() || (collation && (destination.settings.deletes != Deletes::hard ||
                                                !destination.settings.operations.remove))) {
    collation.emplace();
  }
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(Found found, examine(destination, connection, route));
  if (!found.collection) {
    Builder command;
    command.text("create", target.collection);
    if (collation && !collation->empty()) command.document("collation", *collation);
    const auto created = destination.change(connection, target.database, command);
    if (!created && created.error().code != mongo::code::namespace_exists)
      return Failure(created.error());
    LC_ASSIGN(found, examine(destination, connection, route));
    if (!found.collection) return retry(route.target + " was dropped as soon as it was created");
  }
  Roster roster = Roster::read(found.mark["roster"]);
  LC_ASSIGN(std::vector<Holding> displaced,
            destination.inspections.claim(roster, found.tenancy, destination.holding(), route));
  if (collation) LC_TRY(check_collation(destination, connection, route, found, *collation));
  LC_ASSIGN(displaced, to_shut_out(destination, found, std::move(displaced)));
  LC_TRY(write_mark(destination, connection, route, found, roster, displaced));
  LC_TRY(remove_fences(destination, target.database, displaced));
  return Claimed{target, found.collection->uuid, !found.collection->collation.empty(), route.share};
}

Result<> check_roster(const Destination& destination, const Claimed& target) {
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const bson::OwnedDocument mark, load_mark(connection, target.name));
  if (!Roster::read(mark["roster"]).supersedes(destination.holding(), target.share)) return {};
  return superseded(target.name.text());
}

Result<std::vector<MarkedSource>> marked_sources(const Destination& destination) {
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const auto databases, mongo::list_databases(connection));
  std::vector<MarkedSource> sources;
  for (const std::string& database : databases) {
    if (!NamePattern{{"*", "*"}}.matches_database(database)) continue;
    Builder filter;
    filter.open("filter").text("pipeline", destination.owner.pipeline);
    const auto marks = find(connection, database, marks_collection,
                            filter.text("deployment", destination.owner.deployment));
    // We have left no mark in a database whose marks we may not read.
    if (!marks && marks.error().remedy == Remedy::retry) return Failure(marks.error());
    if (!marks) continue;
    for (const bson::OwnedDocument& mark : *marks) {
      MarkedSource& source = sources.emplace_back(Namespace::parse(mark["source"].as_string()));
      source.uuid = mark["source_uuid"].as_binary();
      for (const bson::Element& name : mark["former_names"].as_document()) {
        source.former_names.push_back(Namespace::parse(name.value.as_string()));
      }
    }
  }
  return sources;
}

}  // namespace leafcutter::mongo_sink
