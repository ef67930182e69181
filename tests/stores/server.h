#pragma once

#include <atomic>
#include <cstdlib>
#include <random>

#include "state/mongo_table.h"
#include "state/redis_table.h"
#include "state/server_store.h"
#include "unit/outcomes.h"

namespace leafcutter {

/// test_state_stores.py sets it.
inline std::string server_url() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable.
  const char* url = std::getenv("STATE_URL");
  if (url == nullptr) throw std::runtime_error("STATE_URL is not set");
  return url;
}

/// Pipeline names of their own on that server.
struct Server {
  [[nodiscard]] std::unique_ptr<server_state::Table> table(const std::string& pipeline) const {
    const StateConfig state{.url = server_url()};
    const auto open_table = state.url.starts_with("redis") ? open_redis_table : open_mongo_table;
    return must(open_table(state, unique + pipeline));
  }

  [[nodiscard]] std::unique_ptr<Store> open(const std::string& pipeline) const {
    return server_state::make_store(table(pipeline));
  }

  std::string unique = std::to_string(std::random_device()());
};

/// A table whose connection fails on demand.
class UnreliableTable final : public server_state::Table {
 public:
  struct Faults {
    std::atomic<bool> is_cut_off = false;
    std::atomic<bool> loses_a_reply = false;
  };

  UnreliableTable(std::unique_ptr<Table> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  // Every call of a store begins with a get.
  Result<server_state::Entries> get(std::span<const std::string> keys) override {
    if (faults_.is_cut_off) return retry("cut off");
    return real_->get(keys);
  }
  Result<bool> commit(const server_state::Commit& commit) override {
    Result<bool> outcome = real_->commit(commit);
    if (faults_.loses_a_reply.exchange(false)) return retry("no reply");
    return outcome;
  }

  [[nodiscard]] std::string place() const override { return real_->place(); }
  Result<WallTime> now() override { return real_->now(); }
  Result<server_state::Entries> scan(const std::string& from, const std::string& before,
                                     std::int32_t limit) override {
    return real_->scan(from, before, limit);
  }
  Result<std::int64_t> count() override { return real_->count(); }
  Result<std::string> client_id() override { return real_->client_id(); }
  Result<> expel(const std::string& client_id) override { return real_->expel(client_id); }

 private:
  std::unique_ptr<Table> real_;
  Faults& faults_;
};

}  // namespace leafcutter
