#include "sinks/mongodb/fence.h"

#include <algorithm>

#include "clients/mongo_errors.h"
#include "sinks/mongodb/marks.h"

namespace leafcutter::mongo_sink {
namespace {

using bson::Builder;

bson::OwnedDocument fence_id(const Destination& destination, std::size_t lane) {
  Builder id;
  id.text("fence", destination.owner.pipeline).text("sink", destination.settings.name);
  id.text("holder", destination.owner.holder);
  return id.int32("writer", static_cast<std::int32_t>(lane)).finish();
}

using Fences = std::vector<bson::OwnedDocument>;

/// Of every holder.
Result<Fences> read_fences(const Destination& destination, mongo::Connection& connection,
                           const std::string& database) {
  Builder command;
  command.text("find", marks_collection)
      .open("filter")
      .text("_id.fence", destination.owner.pipeline);
  return mongo::read_all(connection, database,
                         command.text("_id.sink", destination.settings.name).finish());
}

Holding holding_of(const bson::OwnedDocument& fence) {
  return {std::string(fence["_id"]["holder"].as_string()),
          static_cast<std::uint64_t>(fence["epoch"].as_integer())};
}

/// Those of this holder's earlier epochs. Fails if it has begun a later one.
Result<Fences> earlier_fences(const Destination& destination, mongo::Connection& connection,
                              const std::string& database) {
  LC_ASSIGN(Fences fences, read_fences(destination, connection, database));
  Fences earlier;
  for (bson::OwnedDocument& fence : fences) {
    const auto [holder, epoch] = holding_of(fence);
    if (holder != destination.owner.holder) continue;
    if (epoch > destination.epoch) return superseded("database " + database);
    if (epoch < destination.epoch) earlier.push_back(std::move(fence));
  }
  return earlier;
}

/// A transaction that a killed process left open would hold its locks for a minute.
Result<> kill_sessions(mongo::Connection& connection, const Fences& fences) {
  if (fences.empty()) return {};
  Builder command;
  command.open_array("killSessions");
  for (const bson::OwnedDocument& fence : fences) command.value("", fence["session"]);
  const auto killed = connection.run_on_primary("admin", command.finish());
  // Where it is not allowed, we wait that minute.
  if (!killed && killed.error().code <= 0) return Failure(killed.error());
  return {};
}

}  // namespace

Result<> end_earlier_sessions(const Destination& destination, const std::string& database) {
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const Fences earlier, earlier_fences(destination, connection, database));
  return kill_sessions(connection, earlier);
}

Result<> raise_fences(const Destination& destination, const std::string& database,
                      std::span<const bson::OwnedDocument> sessions) {
  mongo::Connection connection = destination.pool->connect();
  const auto epoch = static_cast<std::int64_t>(destination.epoch);
  Builder command;
  command.text("update", marks_collection).open_array("updates");
  for (std::size_t lane = 0; lane < sessions.size(); ++lane) {
    command.open("")
        .boolean("upsert", true)
        .open("q")
        .document("_id", fence_id(destination, lane).view());
    command.open("epoch").int64("$lte", epoch).close().close();
    command.open("u").int32("format", format_version).int64("epoch", epoch).int64("counter", 0);
    command.document("session", sessions[lane].view()).close().close();
  }
  const auto raised = destination.change(connection, database, command.close());
  if (raised) return {};
  return raised.error().code == mongo::code::duplicate_key ? superseded("database " + database)
                                                           : Failure(raised.error());
}

Result<std::vector<Holding>> with_fences(const Destination& destination,
                                         const std::string& database,
                                         std::vector<Holding> holdings) {
  if (holdings.empty()) return holdings;
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const Fences fences, read_fences(destination, connection, database));
  std::erase_if(holdings, [&](const Holding& each) {
    return !std::ranges::contains(fences, each, holding_of);
  });
  return holdings;
}

Result<> remove_fences(const Destination& destination, const std::string& database,
                       std::span<const Holding> holdings) {
  if (holdings.empty()) return {};
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(Fences fences, read_fences(destination, connection, database));
  std::erase_if(fences, [&](const bson::OwnedDocument& fence) {
    return !std::ranges::contains(holdings, holding_of(fence));
  });
  if (fences.empty()) return {};
  LC_TRY(kill_sessions(connection, fences));
  Builder command;
  command.text("delete", marks_collection).open_array("deletes");
  for (const bson::OwnedDocument& fence : fences) {
    command.open("").int32("limit", 1).open("q").value("_id", fence["_id"]);
    command.value("epoch", fence["epoch"]).close().close();
  }
  LC_TRY(destination.change(connection, database, command.close()));
  return {};
}

Builder pass_fence(const Destination& destination, std::size_t lane, Stamp stamp) {
  const auto counter = static_cast<std::int64_t>(stamp.counter);
  Builder command;
  command.text("update", marks_collection).open_array("updates").open("");
  command.open("q").document("_id", fence_id(destination, lane).view());
  command.int64("epoch", static_cast<std::int64_t>(stamp.epoch));
  command.open("counter").int64("$lte", counter).close().close();
  // An update that changes nothing, as a repeat would, takes no lock.
  command.open("u").open("$set").int64("counter", counter).close().open("$inc").int64("batches", 1);
  command.close().close().close().close();
  return command;
}

Error explain_shut_fence(const Destination& destination, const std::string& database) {
  mongo::Connection connection = destination.pool->connect();
  if (const auto own = earlier_fences(destination, connection, database); !own) return own.error();
  for (const Claimed& target : destination.claimed_in(database)) {
    if (const Result<> held = check_roster(destination, target); !held) return held.error();
  }
  return {Remedy::halt,
          "our marks in database " + database + " were removed or set back",
          {},
          Cause::target_gone};
}

}  // namespace leafcutter::mongo_sink
