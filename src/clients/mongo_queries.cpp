#include "clients/mongo_queries.h"

#include "base/text.h"
#include "clients/mongo_errors.h"

namespace leafcutter::mongo {

using bson::Builder;

namespace {

/// By index bounds, because $gt would stop at the end of one BSON type.
Builder begin_range(const std::string& collection, const KeyRange& range) {
  Builder command;
  command.text("find", collection).document("hint", only_ids()).document("sort", only_ids());
  if (range.from) command.open("min").value("_id", range.from.view()).close();
  if (range.before) command.open("max").value("_id", range.before.view()).close();
  return command;
}

}  // namespace

Result<Topology> identify(Connection& connection) {
  LC_ASSIGN(const ServerId primary, connection.select_primary());
  LC_ASSIGN(const Reply hello,
            connection.run(primary, "admin", Builder().int32("hello", 1).finish()));
  constexpr int wire_version_of_6_0 = 17;
  if (hello["maxWireVersion"].as_integer() < wire_version_of_6_0) {
    return halt("the server is older than MongoDB 6.0", "upgrade it");
  }
  if (hello["msg"].as_string() == "isdbgrid") return Topology{Topology::Kind::sharded};
  if (!hello["setName"]) {
    return Topology{Topology::Kind::standalone, hex(hello["topologyVersion"]["processId"].bytes)};
  }
  // A set's name is not unique, and this is the one way to its id that needs no privilege.
  LC_ASSIGN(
      const Reply pong,
      connection.run(primary, "admin", Builder().int32("ping", 1).int32("$replData", 1).finish()));
  const bson::Value id = pong["$replData"]["replicaSetId"];
  return Topology{Topology::Kind::replica_set,
                  id ? hex(id.bytes) : std::string(hello["setName"].as_string())};
}

Result<std::string> cluster_id(Connection& connection) {
  LC_ASSIGN(const auto found,
            read_all(connection, "config", Builder().text("find", "version").finish()));
  if (found.empty()) return retry("the cluster has no id yet");
  return hex(found.front()["clusterId"].bytes);
}

Result<std::vector<std::string>> list_databases(Connection& connection) {
  Builder command;
  command.int32("listDatabases", 1).boolean("nameOnly", true).boolean("authorizedDatabases", true);
  LC_ASSIGN(const Reply reply, connection.run_on_primary("admin", command.finish()));
  std::vector<std::string> names;
  for (const bson::Element& database : reply["databases"].as_document()) {
    names.emplace_back(database.value["name"].as_string());
  }
  return names;
}

Result<std::vector<Collection>> list_collections(Connection& connection,
                                                 const std::string& database,
                                                 const std::string& only) {
  Builder command;
  command.int32("listCollections", 1);
  if (!only.empty()) command.open("filter").text("name", only);
  LC_ASSIGN(const auto entries, read_all(connection, database, command.finish()));
  std::vector<Collection> collections;
  for (const bson::OwnedDocument& entry : entries) {
    const bool is_plain = entry["type"].as_string() == "collection";
    collections.push_back({{database, std::string(entry["name"].as_string())},
                           std::string(is_plain ? entry["info"]["uuid"].as_binary() : ""),
                           bson::OwnedDocument(entry["options"]["collation"].as_document())});
  }
  return collections;
}

Result<std::vector<bson::OwnedDocument>> read_all(Connection& connection,
                                                  const std::string& database,
                                                  const bson::OwnedDocument& command) {
  LC_ASSIGN(const ServerId primary, connection.select_primary());
  std::vector<bson::OwnedDocument> documents;
  bson::OwnedDocument next = command;
  for (std::string_view batch = "firstBatch";; batch = "nextBatch") {
    LC_ASSIGN(const Reply reply, halting_on_reject(connection.run(primary, database, next)));
    const bson::Value cursor = reply["cursor"];
    for (const bson::Element& each : cursor[batch].as_document()) {
      documents.emplace_back(each.value.as_document());
    }
    if (cursor["id"].as_integer() == 0) return documents;
    const Namespace name = Namespace::parse(cursor["ns"].as_string());
    next = Builder().value("getMore", cursor["id"]).text("collection", name.collection).finish();
  }
}

Result<Documents> Queries::first_batch(Builder& command, std::size_t most) const {
  LC_ASSIGN(const Reply reply, send(command));
  const bson::Value cursor = reply["cursor"];
  Documents found{.buffers = {{reply.owner}, reply.body.bytes().size()},
                  .reached = {static_cast<std::uint64_t>(reply["operationTime"].as_integer())}};
  for (const bson::Element& each : cursor["firstBatch"].as_document()) {
    found.documents.push_back(each.value.as_document());
  }
  if (const std::int64_t id = cursor["id"].as_integer(); id != 0) {
    close_cursor(id);
    found.complete = found.documents.size() >= most;
  }
  return found;
}

Result<Documents> Queries::find_by_ids(std::span<const bson::Value> ids) const {
  Builder command;
  append_id_filter(command.text("find", collection).open("filter"), ids);
  command.close().int64("batchSize", std::ssize(ids) + 1);
  if (!projection.empty()) command.document("projection", projection);
  return first_batch(command, ids.size());
}

Result<Documents> Queries::scan(const KeyRange& range, std::size_t limit) const {
  const bson::Value max_key{bson::Type::max_key};
  if (range.from.view() == max_key)
    return range.excludes_from ? Documents() : find_by_ids({&max_key, 1});

  Builder command = begin_range(collection, range);
  command.open("filter").splice(filter);
  if (range.excludes_from) command.open("_id").value("$ne", range.from.view()).close();
  command.close();
  if (!projection.empty()) command.document("projection", projection);
  const auto count = static_cast<std::int64_t>(limit);
  command.int64("limit", count).int64("batchSize", count + 1);
  LC_ASSIGN(Documents found, first_batch(command, limit));
  found.complete = found.complete && found.documents.size() < limit;

  // With a lower bound and no upper one, the server stops short of MaxKey.
  const bool ends_at_max_key = !found.documents.empty() && found.documents.back()["_id"] == max_key;
  if (found.complete && range.from && !range.before && !ends_at_max_key) {
    LC_ASSIGN(Documents last, find_by_ids({&max_key, 1}));
    found.documents.insert(found.documents.end(), last.documents.begin(), last.documents.end());
    found.buffers.take(std::move(last.buffers));
  }
  return found;
}

Result<bson::OwnedValue> Queries::key_after(const KeyRange& range, std::size_t count) const {
  if (range.from.view().type == bson::Type::max_key) return {};
  Builder command = begin_range(collection, range);
  command.document("projection", only_ids()).int64("skip", static_cast<std::int64_t>(count));
  LC_ASSIGN(const Documents found, first_batch(command.int64("limit", 1), 1));
  return bson::OwnedValue(found.documents.empty() ? bson::Value() : found.documents[0]["_id"]);
}

void close_cursor(Connection& connection, ServerId server, const Namespace& name,
                  std::int64_t cursor) {
  Builder command;
  command.text("killCursors", name.collection).open_array("cursors").int64("", cursor);
  // If this fails, the cursor times out.
  std::ignore = connection.read(server, name.database, command.finish());
}

void append_id_filter(Builder& filter, std::span<const bson::Value> ids) {
  filter.open("_id").open_array("$in");
  for (const bson::Value id : ids) filter.value("", id);
  filter.close().close();
}

bson::Document only_ids() {
  static const bson::OwnedDocument document = Builder().int32("_id", 1).finish();
  return document.view();
}

}  // namespace leafcutter::mongo
