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
  return id.int32("writer", static_cast<std::int32_t>(lane)).finish();
}

Result<std::vector<bson::OwnedDocument>> read_fences(const Destination& destination,
                                                     mongo::Connection& connection,
                                                     const std::string& database) {
  Builder command;
  command.text("find", marks_collection)
      .open("filter")
      .text("_id.fence", destination.owner.pipeline);
  return mongo::read_all(connection, database,
                         command.text("_id.sink", destination.settings.name).finish());
}

bool is_superseded(const Destination& destination, std::span<const bson::OwnedDocument> fences) {
  return std::ranges::any_of(fences, [&](const bson::OwnedDocument& fence) {
    return std::cmp_greater(fence["epoch"].as_integer(), destination.epoch);
  });
}

Failure superseded(const std::string& database) {
  return halt("a process with a later epoch has taken over database " + database,
              "run one process for each pipeline name, or give each a name of its own");
}

}  // namespace

Result<> raise_fences(const Destination& destination, const std::string& database,
                      std::span<const bson::OwnedDocument> sessions) {
  mongo::Connection connection = destination.pool->connect();
  LC_ASSIGN(const auto fences, read_fences(destination, connection, database));
  if (is_superseded(destination, fences)) return superseded(database);

  // A transaction that a killed process left open would hold its locks for a minute.
  Builder orphans(bson::Type::array);
  for (const bson::OwnedDocument& fence : fences) {
    if (std::cmp_less(fence["epoch"].as_integer(), destination.epoch))
      orphans.value("", fence["session"]);
  }
  if (const bson::OwnedDocument list = orphans.finish(); !list.empty()) {
    const auto killed =
        connection.run_on_primary("admin", Builder().array("killSessions", list.view()).finish());
    // Where it is not allowed, we wait that minute.
    if (!killed && killed.error().code <= 0) return Failure(killed.error());
  }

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
  return raised.error().code == mongo::code::duplicate_key ? superseded(database)
                                                           : Failure(raised.error());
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
  const auto fences = read_fences(destination, connection, database);
  if (!fences) return fences.error();
  if (is_superseded(destination, *fences)) return superseded(database).error();
  return {Remedy::halt,
          "our marks in database " + database + " were removed or set back",
          {},
          Cause::target_gone};
}

}  // namespace leafcutter::mongo_sink
