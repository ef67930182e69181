#pragma once

#include "simulation/fake_sink.h"

namespace leafcutter::simulation {

/// One process's client of tables of changes: marked and read like a mirror, and written like a log
/// by several writers, without a fence.
class FakeWarehouse final : public FakeSink {
 public:
  using FakeSink::FakeSink;

  [[nodiscard]] bool copies_indexes() const override { return false; }

 private:
  Request to_request(const Batch& batch, std::size_t lane) override;
};

}  // namespace leafcutter::simulation
