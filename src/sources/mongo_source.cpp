#include "sources/mongo_source.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "base/budget.h"
#include "bson/identity.h"
#include "clients/mongo_errors.h"
#include "clients/mongo_queries.h"
#include "sources/change_stream.h"

namespace leafcutter {
namespace {

using bson::Builder;

std::vector<KeyRange> ranges_between(std::span<const bson::Document> sorted, std::size_t parts) {
  std::vector<KeyRange> ranges(1);
  for (std::size_t part = 1; part < parts && !sorted.empty(); ++part) {
    const bson::Value bound = sorted[part * sorted.size() / parts]["_id"];
    // The server refuses a range that is empty by its bounds.
    if (bound.type == bson::Type::min_key || bound.type == bson::Type::max_key ||
        (ranges.back().from && bson::same_id(bound, ranges.back().from.view()))) {
      continue;
    }
    ranges.back().before = bson::OwnedValue(bound);
    ranges.push_back({.from = bson::OwnedValue(bound)});
  }
  return ranges;
}

class MongoSource final : public Source {
 public:
  MongoSource(const Config& config, std::unique_ptr<mongo::Pool> pool)
      : config_(config),
        pool_(std::move(pool)),
        members_(pool_->read_preference()),
        partition_(config.partition),
        scope_(config, partition_) {}

  Result<Deployment> identify() override {
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(mongo::Topology topology, mongo::identify(connection));
    if (topology.kind == mongo::Topology::Kind::standalone) {
      return halt("this is a standalone server, which has no change streams",
                  "make it a replica set (one member is enough): start mongod with --replSet rs0, "
                  "and run rs.initiate()");
    }
    is_sharded_ = topology.kind == mongo::Topology::Kind::sharded;
    if (is_sharded_) {
      LC_ASSIGN(topology.id, mongo::cluster_id(connection));
    }
    return Deployment{std::move(topology.id), is_sharded_};
  }

  Result<ClusterTime> now() override {
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(const mongo::ServerId server, connection.select_primary());
    if (!is_sharded_) {
      LC_ASSIGN(const auto hello,
                connection.run(server, "admin", Builder().int32("hello", 1).finish()));
      return time_of(hello["lastWrite"]["opTime"]["ts"]);
    }
    // A mongos knows only the times that it has heard of; opening a stream makes it ask every
    // shard.
    Builder command = scope_.begin_command({});
    command.close().open("cursor").int32("batchSize", 0);
    LC_ASSIGN(const auto reply, connection.run(server, scope_.database(), command.finish()));
    mongo::close_cursor(connection, server, Namespace::parse(reply["cursor"]["ns"].as_string()),
                        reply["cursor"]["id"].as_integer());
    return time_of(reply["$clusterTime"]["clusterTime"]);
  }

  Result<std::vector<Collection>> collections() override {
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(const std::set<std::string> databases, watched_databases(connection));
    std::vector<Collection> watched;
    for (const std::string& database : databases) {
      LC_ASSIGN(auto all, mongo::list_collections(connection, database));
      for (Collection& collection : all) {
        const auto matches = [&](const CollectionRules& entry) {
          return entry.pattern.matches(collection.name);
        };
        if (std::ranges::any_of(config_.collections, matches))
          watched.push_back(std::move(collection));
      }
    }
    return watched;
  }

  Result<std::optional<Collection>> describe(const Namespace& name) override {
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(auto found, mongo::list_collections(connection, name.database, name.collection));
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }

  Result<std::vector<bson::OwnedDocument>> indexes(const Namespace& name) override {
    mongo::Connection connection = pool_->connect();
    auto found = mongo::read_all(connection, name.database,
                                 Builder().text("listIndexes", name.collection).finish());
    if (!found && found.error().code == mongo::code::namespace_not_found) return {};
    return found;
  }

  std::unique_ptr<ChangeStream> stream(ClusterTime time) override {
    const bool feeds_logs = std::ranges::contains(config_.sinks, Role::log, &SinkConfig::role);
    return open_change_stream({config_.source, *pool_, members_, scope_, partition_,
                               MemoryBudget(config_.memory).reply_bytes(), is_sharded_, feeds_logs},
                              time);
  }

  Result<Documents> lookup(const Read& read, bson::Document stages,
                           std::span<const bson::Value> ids) override {
    if (stages.empty()) {
      return ask(read, [&](const mongo::Queries& queries) { return queries.find_by_ids(ids); });
    }
    Builder command;
    command.text("aggregate", read.name.collection).open_array("pipeline").open("").open("$match");
    mongo::append_id_filter(command, ids);
    command.close().close().splice(stages);
    if (read.ids_only) command.open("").document("$project", mongo::only_ids()).close();
    command.close().open("cursor").int64("batchSize", std::ssize(ids) + 1).close();
    // Else an index that suits `where` may be scanned from end to end.
    command.document("hint", mongo::only_ids());
    return run_stages(read, [&](const mongo::Queries& queries) {
      return queries.first_batch(command, ids.size());
    });
  }

  Result<Documents> evaluate(const Read& read, bson::Document stages,
                             std::span<const bson::Document> documents) override {
    LC_ASSIGN(const bson::OwnedDocument collation, collation_of(read));
    Builder command;
    command.int32("aggregate", 1).open_array("pipeline").open("").open("$documents");
    command.open_array("$literal");
    for (const bson::Document document : documents) command.document("", document);
    command.close().close().close().splice(stages).close();
    command.open("cursor").int64("batchSize", std::ssize(documents) + 1).close();
    if (!collation.empty()) command.document("collation", collation.view());
    return run_stages({{read.name.database, "$cmd.aggregate"}}, [&](const mongo::Queries& queries) {
      return queries.first_batch(command, documents.size());
    });
  }

  Result<Documents> scan(const Read& read, const KeyRange& range, std::size_t limit) override {
    return ask(read, [&](const mongo::Queries& queries) {
      return partition_.scan(queries, range, limit);
    });
  }

  Result<CopyPlan> plan(const Read& read, std::size_t parts) override {
    constexpr std::int64_t smallest_range = 5000;
    constexpr std::int64_t samples_per_range = 20;
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(const mongo::ServerId server, members_.choose(connection));
    const auto count = Builder().text("count", read.name.collection).finish();
    LC_ASSIGN(const auto counted, connection.read(server, read.name.database, count));
    const std::int64_t documents = counted["n"].as_integer();
    CopyPlan plan{.ranges = {{}}, .documents = documents / config_.partition.count};
    parts = std::min(parts, static_cast<std::size_t>(documents / smallest_range));
    if (parts < 2) return plan;

    const std::int64_t size = static_cast<std::int64_t>(parts) * samples_per_range;
    Builder command = begin_sample(read.name, size);
    command.open("").document("$project", mongo::only_ids()).close();
    command.open("").document("$sort", mongo::only_ids()).close();
    const auto sample = end_sample(read, command, size);
    // Sampling can fail where reading would not, and one range is slower but right.
    if (sample) plan.ranges = ranges_between(sample->documents, parts);
    if (!sample && sample.error().remedy == Remedy::retry) return Failure(sample.error());
    return plan;
  }

  Result<Documents> sample(const Namespace& name) override {
    const Read read{name};
    const auto newest = [&](std::int64_t count) {
      Builder command;
      command.text("find", name.collection).open("sort").int32("_id", -1).close();
      command.int64("limit", count).int64("batchSize", count + 1);
      return ask(
          read, [&](const mongo::Queries& queries) { return queries.first_batch(command, count); });
    };
    constexpr std::int64_t first_look = 4;
    LC_ASSIGN(Documents found, newest(first_look));
    if (std::ssize(found.documents) < first_look) return found;
    const auto size = static_cast<std::int64_t>(
        std::clamp<std::size_t>(2 * mebibyte * first_look / found.buffers.bytes, 1, 1000));
    if (size > first_look) {
      LC_ASSIGN(found, newest(size));
      if (std::ssize(found.documents) < size && found.complete) return found;
    }
    Builder command = begin_sample(name, size);
    LC_ASSIGN(Documents random, end_sample(read, command, size));
    found.documents.insert(found.documents.end(), random.documents.begin(), random.documents.end());
    found.buffers.take(std::move(random.buffers));
    return found;
  }

 private:
  using Question = std::function<Result<Documents>(const mongo::Queries&)>;

  static Result<ClusterTime> time_of(bson::Value value) {
    if (value.type != bson::Type::timestamp) return retry("the server does not tell its time yet");
    return ClusterTime{static_cast<std::uint64_t>(value.as_integer())};
  }

  Result<std::set<std::string>> watched_databases(mongo::Connection& connection) const {
    std::set<std::string> watched;
    std::optional<std::vector<std::string>> all;
    for (const CollectionRules& entry : config_.collections) {
      if (entry.pattern.names_one_database()) {
        watched.insert(entry.pattern.parts.database);
        continue;
      }
      if (!all) {
        LC_ASSIGN(all, mongo::list_databases(connection));
      }
      for (const std::string& database : *all) {
        if (entry.pattern.matches_database(database)) watched.insert(database);
      }
    }
    return watched;
  }

  /// So that `where` means the same for an event's document as for a stored one.
  Result<bson::OwnedDocument> collation_of(const Read& read) {
    {
      const std::scoped_lock lock(mutex_);
      const auto known = collations_.find(read.name);
      if (known != collations_.end() && known->second.uuid == read.uuid)
        return known->second.collation;
    }
    LC_ASSIGN(std::optional<Collection> found, describe(read.name));
    if (!found || found->uuid != read.uuid) found = {.uuid = read.uuid};
    const std::scoped_lock lock(mutex_);
    return (collations_[read.name] = *std::move(found)).collation;
  }

  static Builder begin_sample(const Namespace& name, std::int64_t size) {
    Builder command;
    command.text("aggregate", name.collection).open_array("pipeline");
    command.open("").open("$sample").int64("size", size).close().close();
    return command;
  }

  Result<Documents> end_sample(const Read& read, Builder& command, std::int64_t size) {
    command.close().open("cursor").int64("batchSize", size + 1).close();
    return ask(read,
               [&](const mongo::Queries& queries) { return queries.first_batch(command, size); });
  }

  Result<Documents> ask(const Read& read, const Question& question) {
    return mongo::halting_on_reject(ask_about_documents(read, question));
  }

  Result<Documents> run_stages(const Read& read, const Question& question) {
    constexpr int exceeded_memory_limit = 146;
    auto reply = ask_about_documents(read, question);
    // Stages see one document at a time, so this would recur for ever, and hold up every sink.
    if (!reply && reply.error().code == exceeded_memory_limit)
      reply.error().remedy = Remedy::reject;
    return reply;
  }

  Result<Documents> ask_about_documents(const Read& read, const Question& question) {
    mongo::Connection connection = pool_->connect();
    LC_ASSIGN(const mongo::ServerId server, members_.choose(connection));
    const auto send = [&](Builder& command) {
      if (!read.uuid.empty()) {
        command.binary("collectionUUID", read.uuid, mongo::uuid_subtype);
        command.open("readConcern").text("level", "majority");
        command.timestamp("afterClusterTime", read.not_before.ticks).close();
      }
      // So that the server gives up when we do.
      command.int64("maxTimeMS", pool_->timeout().count());
      return connection.read(server, read.name.database, command.finish());
    };
    const auto close = [&](std::int64_t cursor) {
      mongo::close_cursor(connection, server, read.name, cursor);
    };
    Result<Documents> reply = question(
        {read.name.collection, send, close, read.ids_only ? mongo::only_ids() : bson::Document()});
    // A mongos tells the time of its furthest shard. The others would write to catch up with it,
    // and so pass it, and each lookup would wait for that. Whole seconds make it one a second.
    if (reply && is_sharded_) reply->reached.ticks &= ~std::uint64_t{UINT32_MAX};
    return reply;
  }

  const Config& config_;
  std::unique_ptr<mongo::Pool> pool_;
  MemberChoice members_;
  PartitionFilter partition_;
  StreamScope scope_;
  std::atomic<bool> is_sharded_ = false;
  std::mutex mutex_;
  std::map<Namespace, Collection> collations_;
};

}  // namespace

Result<std::unique_ptr<Source>> make_mongo_source(const Config& config) {
  LC_ASSIGN(auto pool, mongo::Pool::open(config.source.uri, config.source.uri_location));
  return std::make_unique<MongoSource>(config, std::move(pool));
}

}  // namespace leafcutter
