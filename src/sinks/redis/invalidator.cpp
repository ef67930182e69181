#include "sinks/redis/invalidator.h"

#include "clients/redis.h"
#include "sinks/redis/keys.h"
#include "sinks/redis/removals.h"

namespace leafcutter::redis {
namespace {

class Remover final : public Writer {
 public:
  explicit Remover(const RedisUrl& url) : connection_(url) {}

  Result<std::vector<Reject>> write(const Batch& batch) override {
    removals_.clear();
    for (const Write& write : batch.writes) {
      name_natural_key(write.route->target, write.id, key_);
      removals_.add(key_);
    }
    commands_.clear();
    removals_.append_to(commands_);
    LC_TRY(connection_.run(commands_));
    return std::vector<Reject>();
  }

 private:
  Connection connection_;
  Removals removals_;
  Commands commands_;
  std::string key_;
};

class Invalidator final : public Sink {
 public:
  explicit Invalidator(RedisUrl url) : url_(std::move(url)) {}

  Result<SinkFacts> connect(const Owner& /*owner*/) override {
    // So that a wrong password or a cluster shows at start, and not at the first change.
    LC_TRY(Connection(url_).run({}));
    return SinkFacts();
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return address_of(url_.place(), route.target);
  }

  Result<std::vector<MarkedSource>> marked() override { return std::vector<MarkedSource>(); }
  Result<TargetState> inspect(const Route& /*route*/) override { return TargetState(); }
  Result<> begin_epoch(std::uint64_t /*epoch*/) override { return {}; }
  Result<> claim(const Route& /*route*/, std::optional<bson::Document> /*collation*/) override {
    return {};
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Remover>(url_);
  }

 private:
  RedisUrl url_;
};

}  // namespace

std::unique_ptr<Sink> make_invalidator(RedisUrl url) {
  return std::make_unique<Invalidator>(std::move(url));
}

}  // namespace leafcutter::redis
