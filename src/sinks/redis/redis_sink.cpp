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
    ledger_.emplace(server_, owner.pipeline, sink_.name);
    LC_TRY(ledger_->load());
    has_checkpoint_ = !ledger_->records().empty();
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
    LC_ASSIGN(const std::optional<Mark> mark, load_mark(server_, route.target));
    TargetState state;
    if (mark) {
      LC_ASSIGN(state, judge(route, *mark));
    } else {
      guard.unlock();
      LC_ASSIGN(const bool holds_keys, reader_.holds_keys(route.target));
      guard.lock();
      if (holds_keys) {
        LC_ASSIGN(state, judge_unmarked_keys(route));
      }
    }
    inspected_.insert(route.target);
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
    return ledger_->commit({}, nullptr, [&](Transaction& transaction) -> Result<> {
      LC_TRY(check_nesting(server_, route.target));
      LC_ASSIGN(const std::optional<Mark> found, load_mark(server_, route.target));
      Mark& mark = transaction.changed_marks[route.target] = mark_for(route);
      if (!found) {
        mark.key_type = evicted_key_types_[route.target];
        return {};
      }
      LC_ASSIGN(const TargetState state, judge(route, *found));
      if (state.epoch > mark.epoch) return ledger_->superseded();
      // What an earlier owner left keeps its keys too.
      mark.key_type = found->key_type;
      return {};
    });
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Lane>(*this);
  }

  TargetReader* reader() override { return &reader_; }

 private:
  class Lane final : public Writer {
   public:
    explicit Lane(RedisSink& sink) : sink_(sink) {}
    Result<std::vector<Reject>> write(const Batch& batch) override { return sink_.write(batch); }

   private:
    RedisSink& sink_;
  };

  Result<std::vector<Reject>> write(const Batch& batch) {
    std::set<std::string_view> distinct;
    const Route* last = nullptr;
    for (const Write& write : batch.writes) {
      if (std::exchange(last, write.route) != write.route) distinct.insert(write.route->target);
    }
    const std::vector<std::string_view> targets(distinct.begin(), distinct.end());
    const std::scoped_lock guard(mutex_);
    Result<> outcome = ledger_->commit(targets, batch.checkpoint, [&](Transaction& transaction) {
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

  [[nodiscard]] Mark mark_for(const Route& route) const {
    Mark mark = Mark::of(owner_, route);
    mark.epoch = ledger_->epoch();
    mark.ttl = ttl_.value_or(Duration{});
    return mark;
  }

  /// At start no target is marked until all are inspected.
  [[nodiscard]] Result<> check_siblings(const std::string& target) const {
    const auto other = std::ranges::find_if(
        inspected_, [&](const std::string& each) { return are_nested(each, target); });
    if (other == inspected_.end()) return {};
    return nested(server_, target, *other);
  }

  [[nodiscard]] Result<TargetState> judge(const Route& route, const Mark& found) const {
    const Mark ours = mark_for(route);
    if (!found.has_the_owner_of(ours)) {
      return other_data(
          route,
          fmt::format(": pipeline \"{}\" copies {} into it{}", found.pipeline, found.collection,
                      found.deployment == ours.deployment ? "" : " from another deployment"));
    }
    TargetState state{Tenancy::ours, found.epoch};
    if (found.ttl != ours.ttl) state.outdated = "its ttl has changed";
    // The one in the state may be ahead of what this server holds.
    if (!has_checkpoint_) state.outdated = "Redis has no checkpoint for it";
    return state;
  }

  Result<TargetState> judge_unmarked_keys(const Route& route) {
    LC_ASSIGN(const ServerFacts server, server_.facts());
    if (server.evicts_any_key || server.evicted_keys > 0) {
      LC_ASSIGN(const auto key_type, find_receipt(server_, route.target, mark_for(route)));
      if (key_type) {
        evicted_key_types_[route.target] = *key_type;
        return TargetState{.tenancy = Tenancy::ours, .outdated = "Redis has evicted its mark"};
      }
    }
    return other_data(route, "");
  }

  [[nodiscard]] Result<TargetState> other_data(const Route& route, std::string_view owner) const {
    if (sink_.adopt) return TargetState{Tenancy::adopted};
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
  std::set<std::string> inspected_;
  std::map<std::string, bson::KeyType> evicted_key_types_;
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
