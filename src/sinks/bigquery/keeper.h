#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sinks/bigquery/dataset.h"
#include "sinks/inspections.h"

namespace leafcutter::bigquery {

/// Decides whose each target is, and keeps those of this sink marked. Any thread may call it.
class Keeper {
 public:
  Keeper(Service& service, const SinkConfig& sink)
      : settings_(service.settings), dataset_(service), sink_(sink) {}

  [[nodiscard]] Result<std::vector<MarkedSource>> marked() const;
  [[nodiscard]] Result<TargetState> inspect(const Route& route);
  [[nodiscard]] Result<> claim(const Route& route);

  /// The kind of key that goes bare in the target. If that is open, `id` may settle it.
  [[nodiscard]] Result<bson::KeyType> key_type(const Route& route, bson::Value id);
  /// Fails unless the route's table is still the one that was claimed, and still ours to write.
  [[nodiscard]] Result<> confirm(const Route& route) const;
  /// Confirms the next of the claimed targets, if it is time. An append does not tell that its
  /// table has been made again.
  [[nodiscard]] Result<> patrol();

  Owner owner;              ///< Set by connect.
  std::uint64_t epoch = 0;  ///< Set by begin_epoch.

 private:
  struct Target {
    std::optional<Table> changes;
    std::optional<Table> view;
    Tenancy tenancy = Tenancy::vacant;
  };

  /// What is known of a target since its claim.
  struct Claim {
    Namespace source;
    Share share;
    bson::KeyType keys = bson::KeyType::none;
  };

  [[nodiscard]] bool is_ours(const Table& table, const Namespace& source) const;
  [[nodiscard]] Failure other_data(const Table& table, bool can_adopt) const;
  [[nodiscard]] Result<Tenancy> judge(const Table& changes, const Route& route) const;
  [[nodiscard]] Result<Target> look_at(const Route& route) const;
  [[nodiscard]] Result<> reserve_names(const Route& route);
  [[nodiscard]] Result<> claim_once(const Route& route, Target target);
  [[nodiscard]] Result<Table> claimed(const std::string& target, const Claim& claim) const;

  const BigQuerySinkConfig& settings_;
  Dataset dataset_;
  const SinkConfig& sink_;
  Inspections inspections_;

  std::mutex settling_;  ///< So that the writers do not race for a table's few changes a second.
  std::mutex mutex_;
  std::map<std::string, Namespace> names_;   ///< Of tables and views, with the source of each.
  std::map<std::string, Target> inspected_;  ///< Until it is claimed.
  std::map<std::string, Claim> claims_;
  std::string patrolled_;
  std::chrono::steady_clock::time_point next_patrol_;
};

}  // namespace leafcutter::bigquery
