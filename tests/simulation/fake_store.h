#pragma once

#include <map>
#include <tuple>

#include "ports/store.h"
#include "simulation/cluster.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

/// One checkpoint, wherever it is kept.
class Records {
 public:
  void apply(const CheckpointUpdate& update);
  [[nodiscard]] std::vector<Record> list() const;

 private:
  std::map<std::string, std::string> values_;
};

/// What the store keeps across processes.
struct State {
  /// The sink, the collection, the key, and whether it is a doubt.
  using Place = std::tuple<std::string, Name, Key, bool>;

  void park(ParkedKey key);
  void request(ResyncRequest request);
  [[nodiscard]] const ParkedKey* find(const Place& place) const;

  std::uint64_t epoch = 0;
  std::map<std::string, Records> checkpoints;
  std::map<Place, ParkedKey> parked;
  std::vector<ResyncRequest> requests;
  std::set<std::string> paused;
  std::int64_t last_number = 0;
  bool is_locked = false;
};

class FakeStore final : public Store {
 public:
  FakeStore(Link& link, State& state) : link_(link), state_(state) {}

  Result<bool> try_lock() override;
  Result<bool> is_locked() override;
  Result<std::uint64_t> raise_epoch(std::uint64_t at_least) override;
  Result<std::vector<Record>> load(const std::string& sink) override;
  Result<> save(const std::string& sink, const CheckpointUpdate& update) override;
  Result<> park(std::span<const ParkedKey> keys) override;
  Result<> unpark(std::span<const ParkedKey> keys) override;
  Result<> reschedule(std::span<const ParkedKey> keys) override;
  Result<> make_due(const std::string& sink, Parking why, WallTime due) override;
  Result<std::vector<ParkedKey>> due(const std::string& sink, WallTime now,
                                     std::size_t limit) override;
  Result<std::vector<ParkedKey>> parked(const std::string& sink, std::int64_t after,
                                        std::size_t limit) override;
  Result<ParkedCounts> count_parked(const std::string& sink) override;
  Result<> request_resync(const ResyncRequest& request) override;
  Result<std::vector<ResyncRequest>> resync_requests() override;
  Result<> remove_resync_request(std::int64_t number) override;
  Result<> set_paused(const std::string& sink, bool paused) override;
  Result<std::set<std::string>> paused_sinks() override;

 private:
  template <class Work>
  auto call(Work work);
  template <class Wanted, class Order>
  std::vector<ParkedKey> select(const std::string& sink, Wanted wanted, Order order,
                                std::size_t limit) const;
  void guard(std::string_view bytes) const;

  Link& link_;
  State& state_;
};

}  // namespace leafcutter::simulation
