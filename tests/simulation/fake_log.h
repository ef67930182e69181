#pragma once

#include "ports/sink.h"
#include "simulation/destination.h"

namespace leafcutter::simulation {

/// One process's client of a log, whose reader folds the messages into the destination's targets.
class FakeLog final : public Sink {
 public:
  FakeLog(Link& link, Destination& destination)
      : link_(link), world_(link.world()), destination_(destination), plan_(destination.plan) {}

  Result<SinkFacts> connect(const Owner& owner) override;
  [[nodiscard]] std::string address(const Route& route) const override {
    return plan_.name + '/' + route.target;
  }
  Result<std::vector<MarkedSource>> marked() override { return {}; }
  Result<TargetState> inspect(const Route& /*route*/) override { return {}; }
  Result<> begin_epoch(std::uint64_t /*epoch*/) override { return {}; }
  Result<> claim(const Route& /*route*/, std::optional<bson::Document> /*collation*/) override {
    return {};
  }
  std::unique_ptr<Writer> writer(std::size_t lane) override;

 private:
  class Lane;

  [[nodiscard]] Result<std::vector<Reject>> serve(const Batch& batch);
  void check(bson::Document message);
  void fold(bson::Document message);

  Link& link_;
  World& world_;
  Destination& destination_;
  const SinkPlan& plan_;
  Stamp written_;
};

}  // namespace leafcutter::simulation
