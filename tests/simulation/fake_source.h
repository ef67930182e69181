#pragma once

#include "config/config.h"
#include "ports/source.h"
#include "simulation/cluster.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

/// Where a reply ends: as 16 MiB are to the default budget.
[[nodiscard]] inline std::size_t reply_bytes(const Config& config) { return config.memory / 4; }

/// Takes every liberty that the port allows: reads lag, and replies are cut short.
class FakeSource final : public Source {
 public:
  FakeSource(Link& link, const Cluster& cluster, const Config& config, bool is_sharded)
      : link_(link), cluster_(cluster), config_(config), is_sharded_(is_sharded) {}

  Result<Deployment> identify() override;
  Result<ClusterTime> now() override;
  Result<std::vector<Collection>> collections() override;
  Result<std::optional<Collection>> describe(const Namespace& name) override;
  Result<std::vector<bson::OwnedDocument>> indexes(const Namespace& name) override;
  std::unique_ptr<ChangeStream> stream(ClusterTime time) override;
  Result<Documents> lookup(const Read& read, bson::Document stages,
                           std::span<const bson::Value> ids) override;
  Result<Documents> evaluate(const Read& read, bson::Document stages,
                             std::span<const bson::Document> documents) override;
  Result<Documents> scan(const Read& read, const KeyRange& range, std::size_t limit) override;
  Result<CopyPlan> plan(const Read& read, std::size_t parts) override;
  Result<Documents> sample(const Namespace& name) override;

 private:
  class Stream;

  [[nodiscard]] bool watches(Name name) const;
  [[nodiscard]] Result<const Table*> snapshot(const Read& read) const;
  [[nodiscard]] Documents reply(std::span<const std::size_t> versions, std::size_t limit,
                                bool ids_only) const;

  Link& link_;
  const Cluster& cluster_;
  const Config& config_;
  bool is_sharded_;
  std::size_t open_streams_ = 0;
};

}  // namespace leafcutter::simulation
