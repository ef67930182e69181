#include "sinks/mongodb/mongo_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "sinks/mongodb/fence.h"
#include "sinks/mongodb/indexes.h"
#include "sinks/mongodb/marks.h"
#include "sinks/mongodb/reader.h"
#include "sinks/mongodb/writer.h"

namespace leafcutter::mongo_sink {
namespace {

constexpr std::size_t writers = 4;

class MongoSink final : public Sink {
 public:
  MongoSink(const SinkConfig& sink, const MongoSinkConfig& settings,
            std::unique_ptr<mongo::Pool> pool)
      : copies_indexes_(settings.indexes),
        destination_(sink, std::move(pool)),
        reader_(destination_) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    mongo::Connection connection = destination_.pool->connect();
    destination_.owner = owner;
    LC_ASSIGN(destination_.topology, mongo::identify(connection));
    if (destination_.topology.kind == mongo::Topology::Kind::sharded) {
      LC_ASSIGN(destination_.topology.id, mongo::cluster_id(connection));
    }
    return SinkFacts{.writers = writers, .fenced = destination_.has_transactions()};
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return fmt::format("mongodb:{}/{}", destination_.topology.id, route.target);
  }

  Result<std::vector<MarkedSource>> marked() override { return marked_sources(destination_); }

  Result<TargetState> inspect(const Route& route) override {
    LC_TRY(refuse_source(route));
    LC_ASSIGN(TargetState state, inspect_target(destination_, route));
    destination_.inspections.note(route, state);
    return state;
  }

  Result<> begin_epoch(std::uint64_t epoch) override {
    destination_.epoch = epoch;
    while (lanes_.size() < writers) lanes_.emplace_back(destination_);
    while (sessions_.size() < writers) {
      LC_ASSIGN(bson::OwnedDocument session, lanes_[sessions_.size()].session_id());
      sessions_.push_back(std::move(session));
    }
    return {};
  }

  Result<> claim(const Route& route, std::optional<bson::Document> collation) override {
    LC_TRY(refuse_source(route));
    const std::scoped_lock lock(claiming_);
    const std::string database = Namespace::parse(route.target).database;
    const bool is_first = !fenced_databases_.contains(database);
    if (is_first) LC_TRY(end_earlier_sessions(destination_, database));
    LC_ASSIGN(Claimed claimed,
              contend([&] { return claim_target(destination_, route, collation); }));
    if (is_first) {
      LC_TRY(fence_in(claimed));
      fenced_databases_.insert(database);
    }
    destination_.add(route.target, std::move(claimed));
    return {};
  }

  std::unique_ptr<Writer> writer(std::size_t lane) override {
    return make_writer(destination_, lanes_.at(lane), lane);
  }

  [[nodiscard]] bool copies_indexes() const override { return copies_indexes_; }

  Result<> build_indexes(const Route& route,
                         std::span<const bson::OwnedDocument> indexes) override {
    return mongo_sink::build_indexes(destination_, route, indexes);
  }

  TargetReader* reader() override { return &reader_; }

 private:
  /// The fences follow the mark, since only a mark tells others that they are to be removed. A
  /// holder that has displaced us in between found none, and then its mark shows.
  [[nodiscard]] Result<> fence_in(const Claimed& target) const {
    const std::string& database = target.name.database;
    LC_TRY(raise_fences(destination_, database, sessions_));
    Result<> held = check_roster(destination_, target);
    if (!held && held.error().cause == Cause::superseded) {
      LC_TRY(remove_fences(destination_, database, std::array{destination_.holding()}));
    }
    return held;
  }

  /// Not even `adopt` allows this: we would write to production, and read our own writes again.
  [[nodiscard]] Result<> refuse_source(const Route& route) const {
    const Namespace target = Namespace::parse(route.target);
    const auto is_watched = [&](const NamePattern& pattern) { return pattern.matches(target); };
    if (destination_.topology.id != destination_.owner.deployment ||
        std::ranges::none_of(destination_.owner.watched, is_watched)) {
      return {};
    }
    return halt(fmt::format("{} is the source itself: it is on the same deployment, and the file's "
                            "collections match it",
                            route.target),
                R"(correct the sink's uri, or set a target such as "copy.{collection}")");
  }

  bool copies_indexes_;
  Destination destination_;
  MongoReader reader_;
  std::deque<Transactions> lanes_;
  std::vector<bson::OwnedDocument> sessions_;
  std::mutex claiming_;
  std::set<std::string> fenced_databases_;
};

}  // namespace
}  // namespace leafcutter::mongo_sink

leafcutter::Result<std::unique_ptr<leafcutter::Sink>> leafcutter::make_mongo_sink(
    const SinkConfig& sink, const MongoSinkConfig& settings) {
  LC_ASSIGN(auto pool, mongo::Pool::open(settings.uri, settings.uri_location));
  return std::make_unique<mongo_sink::MongoSink>(sink, settings, std::move(pool));
}
