#include "state/mongo_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "clients/mongo_errors.h"
#include "clients/mongo_queries.h"

namespace leafcutter::server_state {
namespace {

using bson::Builder;

constexpr std::string_view default_database = "leafcutter";
// Half of what a command may hold.
constexpr std::size_t command_bytes = 8 * mebibyte;

/// Whether it only met another's transaction, or the collection's creation by one.
bool is_lost_race(const Error& error) {
  namespace code = mongo::code;
  constexpr std::array codes{code::write_conflict, code::lock_timeout, code::duplicate_key,
                             code::namespace_exists, code::snapshot_unavailable};
  return std::ranges::contains(codes, error.code);
}

class MongoTable final : public Table {
 public:
  MongoTable(StateConfig settings, const std::string& pipeline)
      : settings_(std::move(settings)), prefix_(key_part(pipeline) + '/') {}

  /// Reaches no server, but looks up a mongodb+srv URI.
  Result<> open_pool() {
    if (pool_) return {};
    LC_ASSIGN(auto pool, mongo::Pool::open(settings_.url, settings_.location));
    database_ = pool->database().empty() ? default_database : pool->database();
    if (const Namespace probe{database_, "x"}; is_reserved(probe) || !is_legal(probe)) {
      return settings_.location.refuse(
          "the state cannot be kept in the database that the URI names",
          "end the URI like /leafcutter?authSource=admin; admin, config and local will not do");
    }
    pool_ = std::move(pool);
    connection_.emplace(*pool_);
    return {};
  }

  [[nodiscard]] std::string place() const override {
    return fmt::format("MongoDB ({}.{}, the _ids that start with {})", database_, state_collection,
                       prefix_);
  }

  Result<WallTime> now() override {
    LC_TRY(connect());
    LC_ASSIGN(const mongo::Reply hello, ask_admin(Builder().int32("hello", 1)));
    return WallTime(Duration(hello["localTime"].as_integer()));
  }

  Result<Entries> get(std::span<const std::string> keys) override {
    Builder command;
    command.text("find", state_collection).open("filter").open("_id").open_array("$in");
    for (const std::string& key : keys) command.text("", prefix_ + key);
    return find(command.close().close().close().int64("batchSize", std::ssize(keys) + 1));
  }

  Result<Entries> scan(const std::string& from, const std::string& before,
                       std::int32_t limit) override {
    Builder command;
    command.text("find", state_collection).open("filter").open("_id");
    command.text("$gte", prefix_ + from).text("$lt", prefix_ + before).close().close();
    command.document("sort", mongo::only_ids());
    return find(command.int32("limit", limit).int32("batchSize", limit));
  }

  Result<std::int64_t> count() override {
    LC_TRY(connect());
    Builder command;
    command.text("count", state_collection).open("query").open("_id");
    command.text("$gte", prefix_).text("$lt", end_of(prefix_)).close().close();
    LC_ASSIGN(const mongo::Reply reply, mongo::halting_on_reject(connection_->run_on_primary(
                                            database_, from_latest(command))));
    return reply["n"].as_integer();
  }

  Result<bool> commit(const Commit& commit) override {
    LC_TRY(connect());
    LC_ASSIGN(server_, connection_->select_primary());
    ++transaction_;
    const Result<bool> outcome = mongo::halting_on_reject(transact(commit));
    if (!outcome && is_lost_race(outcome.error())) return false;
    return outcome;
  }

  Result<std::string> client_id() override {
    LC_TRY(connect());
    LC_ASSIGN(const bson::OwnedDocument session, connection_->session_id());
    return std::string(session["id"].as_binary());
  }

  // A transaction that a killed or frozen process left open would hold the head for a minute.
  Result<> expel(const std::string& client_id) override {
    LC_TRY(connect());
    Builder command;
    command.open_array("killSessions").open("").binary("id", client_id, mongo::uuid_subtype);
    const auto killed = ask_admin(command);
    // Where it is not allowed, we wait that minute.
    if (!killed && killed.error().code <= 0) return Failure(killed.error());
    return {};
  }

 private:
  Result<> connect() {
    if (is_fit_) return {};
    LC_TRY(open_pool());
    LC_ASSIGN(const mongo::Topology topology,
              mongo::halting_on_reject(mongo::identify(*connection_)));
    if (topology.kind == mongo::Topology::Kind::standalone) {
      return halt("the state cannot be kept on a standalone server, which has no transactions",
                  "make it a replica set of one member, or keep the state elsewhere");
    }
    is_fit_ = true;
    return {};
  }

  Result<mongo::Reply> ask_admin(Builder& command) {
    return mongo::halting_on_reject(connection_->run_on_primary("admin", command.finish()));
  }

  /// A new primary's majority view can lack a commit that the old one acknowledged.
  static bson::OwnedDocument from_latest(Builder& command) {
    return command.open("readConcern").text("level", "local").finish();
  }

  Result<Entries> find(Builder& command) {
    LC_TRY(connect());
    LC_ASSIGN(const auto documents, mongo::read_all(*connection_, database_, from_latest(command)));
    Entries entries;
    for (const bson::OwnedDocument& each : documents) {
      // Under a collation that someone gave the collection, other ids may match too.
      const std::string_view id = each["_id"].as_string();
      if (id.starts_with(prefix_)) {
        entries.emplace(id.substr(prefix_.size()), each["value"].as_binary());
      }
    }
    return entries;
  }

  /// An error ends the transaction on the server, or else the next one does.
  Result<bool> transact(const Commit& commit) {
    LC_ASSIGN(const bool is_ours, swap_head(commit));
    if (!is_ours) {
      LC_TRY(send("admin", Builder().int32("abortTransaction", 1)));
      return false;
    }
    for (auto next = commit.writes.begin(); next != commit.writes.end();) {
      Builder updates(bson::Type::array);
      Builder removed(bson::Type::array);
      for (; next != commit.writes.end(); ++next) {
        const auto& [key, value] = *next;
        const std::size_t bytes = updates.size() + removed.size();
        if (value && bytes > kibibyte && bytes + value->size() > command_bytes) break;
        if (value) {
          updates.open("").boolean("upsert", true).open("q").text("_id", prefix_ + key).close();
          updates.open("u").binary("value", *value).close().close();
        } else {
          removed.text("", prefix_ + key);
        }
      }
      LC_TRY(write(updates.finish(), removed.finish()));
    }
    Builder command;
    command.int32("commitTransaction", 1).document("writeConcern", pool_->write_concern());
    LC_TRY(send("admin", command));
    return true;
  }

  /// Starts the transaction.
  Result<bool> swap_head(const Commit& commit) {
    const std::string id = prefix_ + std::string(head_key);
    Builder command;
    if (commit.old_head) {
      command.text("update", state_collection).open_array("updates").open("");
      command.open("q").text("_id", id).binary("value", *commit.old_head).close();
      command.open("u").binary("value", commit.new_head).close();
    } else {
      command.text("insert", state_collection).open_array("documents").open("");
      command.text("_id", id).binary("value", commit.new_head);
    }
    // Only at this level may a transaction create the collection.
    command.close().close().open("readConcern").text("level", "local").close();
    LC_ASSIGN(const mongo::Reply reply, send(database_, command.boolean("startTransaction", true)));
    return reply["n"].as_integer() == 1;
  }

  Result<> write(const bson::OwnedDocument& updates, const bson::OwnedDocument& removed) {
    if (!updates.empty()) {
      LC_TRY(send(database_,
                  Builder().text("update", state_collection).array("updates", updates.view())));
    }
    if (removed.empty()) return {};
    Builder command;
    command.text("delete", state_collection).open_array("deletes").open("").int32("limit", 0);
    command.open("q").open("_id").array("$in", removed.view()).close().close().close().close();
    LC_TRY(send(database_, command));
    return {};
  }

  Result<mongo::Reply> send(const std::string& database, Builder& command) {
    command.int64("txnNumber", transaction_).boolean("autocommit", false);
    return connection_->run(server_, database, command.finish());
  }

  const StateConfig settings_;
  const std::string prefix_;
  std::string database_;
  std::unique_ptr<mongo::Pool> pool_;
  std::optional<mongo::Connection> connection_;
  bool is_fit_ = false;
  mongo::ServerId server_ = 0;  ///< A transaction stays with one mongos.
  std::int64_t transaction_ = 0;
};

}  // namespace
}  // namespace leafcutter::server_state

leafcutter::Result<std::unique_ptr<leafcutter::server_state::Table>> leafcutter::open_mongo_table(
    const StateConfig& state, const std::string& pipeline) {
  auto table = std::make_unique<server_state::MongoTable>(state, pipeline);
  const Result<> opened = table->open_pool();
  if (!opened && opened.error().remedy != Remedy::retry) return Failure(opened.error());
  return table;
}
