#include "sinks/redis/redis_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "sinks/redis/batch_encoder.h"
#include "sinks/redis/invalidator.h"
#include "sinks/redis/keys.h"
#include "sinks/redis/ledger.h"
#include "sinks/redis/redis_reader.h"

namespace leafcutter::redis {
namespace {

/// `mode: set`.
class RedisSink final : public Sink {
 public:
  RedisSink(const SinkConfig& sink, const RedisUrl& url, std::optional<Duration> ttl)
      : sink_(sink),
        ttl_(ttl),
        reader_(url, sink.deletes),
        server_(url),
        encoder_(server_, sink.deletes, ttl) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    const std::scoped_lock guard(mutex_);
    owner_ = owner;
    ledger_.emplace(server_, owner, sink_.name, setup());
    LC_TRY(ledger_->load());
    has_checkpoint_ = ledger_->has_checkpoint();
    reader_.set_up(owner, ttl_ || ledger_->server_evicts_any_key());
    return SinkFacts{.checkpoint = ledger_->records(), .epoch = ledger_->stored_epoch()};
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return address_of(server_.place(), route.target);
  }

  Result<std::vector<MarkedSource>> marked() override {
    const std::scoped_lock guard(mutex_);
    LC_ASSIGN(const std::vector<Mark> marks, load_marks(server_));
    std::vector<MarkedSource> sources;
    for (const Mark& mark : marks) {
      if (mark.pipeline != owner_.pipeline || mark.deployment != owner_.deployment) continue;
      sources.push_back({Namespace::parse(mark.collection)});
    }
    return sources;
  }

  Result<TargetState> inspect(const Route& route) override {
    std::unique_lock guard(mutex_);
    LC_TRY(check_siblings(route.target));
    LC_TRY(server_.connection.run({}));
    LC_TRY(check_nesting(server_, route.target));
    LC_ASSIGN(std::optional<Mark> mark, load_mark(server_, route.target));
    bool holds_keys = false;
    if (!mark) {
      guard.unlock();
      LC_ASSIGN(holds_keys, reader_.holds_keys(route.target));
      guard.lock();
      // Another holder may have marked it, and written them, meanwhile.
      LC_ASSIGN(mark, load_mark(server_, route.target));
    }
    Sighting sighting{.was_marked = mark.has_value()};
    if (mark) {
      LC_ASSIGN(sighting.tenancy, judge(route, *mark));
    } else if (holds_keys) {
      LC_ASSIGN(sighting, judge_unmarked_keys(route));
    }
    inspected_[route.target] = sighting;
    TargetState state = mark.value_or(Mark()).roster.state(sighting.tenancy, route.share);
    if (state.tenancy == Tenancy::ours) state.outdated = reason_to_resync(route, mark);
    inspections_.note(route, state);
    return state;
  }

  Result<> begin_epoch(std::uint64_t epoch) override {
    const std::scoped_lock guard(mutex_);
    has_checkpoint_ = true;
    return ledger_->begin_epoch(epoch);
  }

  /// Checks the marks again, but not the keys: that takes a pass over the whole database, and
  /// nothing could keep another program from writing just after it.
  Result<> claim(const Route& route, std::optional<bson::Document> /*collation*/) override {
    const std::scoped_lock guard(mutex_);
    const Sighting sighting = inspected_[route.target];
    const auto take = [&](Transaction& transaction) -> Result<> {
      LC_TRY(check_nesting(server_, route.target));
      LC_ASSIGN(const std::optional<Mark> found, load_mark(server_, route.target));
      if (!found && sighting.was_marked) return ledger_->lost("has lost our marks");
      LC_ASSIGN(const Tenancy tenancy, found ? judge(route, *found) : sighting.tenancy);
      Mark& mark = transaction.changed_marks[route.target] = Mark::of(owner_, route);
      mark.sink = sink_.name;
      // What an earlier owner left keeps its keys too.
      mark.key_type = found ? found->key_type : sighting.key_type;
      LC_ASSIGN(mark.roster, ledger_->enter(found.value_or(Mark()), tenancy, route,
                                            transaction.commands, inspections_));
      return {};
    };
    return ledger_->commit({.guarded = {route.target}}, nullptr, take);
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Lane>(*this);
  }

  TargetReader* reader() override { return &reader_; }

 private:
  /// What inspect() found.
  struct Sighting {
    Tenancy tenancy = Tenancy::vacant;
    bool was_marked = false;
    bson::KeyType key_type = bson::KeyType::none;  ///< By the receipt of a mark that was evicted.
  };

  class Lane final : public Writer {
   public:
    explicit Lane(RedisSink& sink) : sink_(sink) {}
    Result<std::vector<Reject>> write(const Batch& batch) override { return sink_.write(batch); }

   private:
    RedisSink& sink_;
  };

  /// A mark without a key type is guarded if the batch gives it one, or if it removes a key that a
  /// type settled by another holder would make a document's.
  [[nodiscard]] Scope scope_of(const Batch& batch) const {
    std::set<std::string_view> targets;
    std::set<std::string_view> guarded;
    const Route* last = nullptr;
    bool is_untyped = false;
    for (const Write& write : batch.writes) {
      const std::string& target = write.route->target;
      if (std::exchange(last, write.route) != write.route) {
        targets.insert(target);
        const auto mark = ledger_->claimed().find(target);
        is_untyped =
            mark != ledger_->claimed().end() && mark->second.key_type == bson::KeyType::none;
      }
      if (is_untyped && (write.document ? bson::key_type_of(write.id) != bson::KeyType::none
                                        : static_cast<bool>(bson::foreign_key_of(write.id)))) {
        guarded.insert(target);
        is_untyped = false;
      }
    }
    return {{targets.begin(), targets.end()}, {guarded.begin(), guarded.end()}};
  }

  Result<std::vector<Reject>> write(const Batch& batch) {
    const std::scoped_lock guard(mutex_);
    // A worker that has no parts has no fence, and nothing to record.
    if (!has_own_book(owner_) && ledger_->claimed().empty() && batch.writes.empty()) return {};
    Result<> outcome =
        ledger_->commit(scope_of(batch), batch.checkpoint, [&](Transaction& transaction) {
          return encoder_.encode(batch.writes, ledger_->claimed(), transaction);
        });
    if (outcome) return std::vector<Reject>();
    // It has evicted all that it could, so waiting would not help a batch this large.
    if (outcome.error().code == out_of_memory && ledger_->server_evicts_any_key() &&
        batch.writes.size() > 1) {
      outcome.error().remedy = Remedy::reject;
    }
    return Failure(std::move(outcome).error());
  }

  [[nodiscard]] std::string setup() const {
    return ttl_ ? fmt::format("ttl {} ms", ttl_->count()) : "";
  }

  /// At start no target is marked until all are inspected.
  [[nodiscard]] Result<> check_siblings(const std::string& target) const {
    const auto other = std::ranges::find_if(
        inspected_, [&](const auto& each) { return are_nested(each.first, target); });
    if (other == inspected_.end()) return {};
    return nested(server_, target, other->first);
  }

  [[nodiscard]] Result<Tenancy> judge(const Route& route, const Mark& found) const {
    const Mark ours = Mark::of(owner_, route);
    if (!found.has_the_owner_of(ours)) {
      return other_data(
          route,
          fmt::format(": pipeline \"{}\" copies {} into it{}", found.pipeline, found.collection,
                      found.deployment == ours.deployment ? "" : " from another deployment"));
    }
    return Tenancy::ours;
  }

  [[nodiscard]] std::string reason_to_resync(const Route& route,
                                             const std::optional<Mark>& mark) const {
    if (!mark) return "Redis has evicted its mark";
    // The one in the state may be ahead of what this server holds.
    if (!has_checkpoint_) return "Redis has no checkpoint for it";
    return mark->roster.has_other_setup(route.share, setup()) ? "its ttl has changed" : "";
  }

  Result<Sighting> judge_unmarked_keys(const Route& route) {
    LC_ASSIGN(const ServerFacts server, server_.facts());
    if (server.evicts_any_key || server.evicted_keys > 0) {
      LC_ASSIGN(const auto key_type, find_receipt(server_, route.target, Mark::of(owner_, route)));
      if (key_type) return Sighting{.tenancy = Tenancy::ours, .key_type = *key_type};
    }
    LC_ASSIGN(const Tenancy tenancy, other_data(route, ""));
    return Sighting{tenancy};
  }

  [[nodiscard]] Result<Tenancy> other_data(const Route& route, std::string_view owner) const {
    if (sink_.adopt) return Tenancy::adopted;
    return halt(fmt::format("\"{}:*\" in Redis at {} holds other data{}", route.target,
                            server_.place(), owner),
                "choose another `target`, set `adopt: true` to overwrite it, or use "
                "`mode: invalidate` on an application's own cache");
  }

  const SinkConfig& sink_;
  std::optional<Duration> ttl_;
  Reader reader_;

  std::mutex mutex_;
  Server server_;
  BatchEncoder encoder_;
  Owner owner_;
  std::optional<Ledger> ledger_;  ///< From connect on.
  bool has_checkpoint_ = false;
  std::map<std::string, Sighting> inspected_;
  Inspections inspections_;
};

}  // namespace
}  // namespace leafcutter::redis

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_redis_sink(const SinkConfig& sink, const RedisSinkConfig& own) {
  LC_ASSIGN(RedisUrl url, RedisUrl::parse(own.url));
  for (const auto file : {&TlsConfig::ca_file, &TlsConfig::cert_file, &TlsConfig::key_file}) {
    if (!(own.tls.*file).empty()) url.tls.*file = own.tls.*file;
  }
  if (own.mode == RedisMode::invalidate) return redis::make_invalidator(std::move(url));
  return std::make_unique<redis::RedisSink>(sink, url, own.ttl);
}

}  // namespace leafcutter
