#pragma once

#include "ports/sink.h"
#include "simulation/destination.h"

namespace leafcutter::simulation {

/// One process's client of a destination. It also checks that the engine keeps the port's rules.
class FakeSink : public Sink, public TargetReader {
 public:
  FakeSink(Link& link, Destination& destination)
      : link_(link), world_(link.world()), destination_(destination), plan_(destination.plan) {}

  Result<SinkFacts> connect(const Owner& owner) override;
  [[nodiscard]] std::string address(const Route& route) const override {
    return plan_.name + '/' + route.target;
  }
  Result<std::vector<MarkedSource>> marked() override;
  Result<TargetState> inspect(const Route& route) override;
  Result<> begin_epoch(std::uint64_t epoch) override;
  Result<> claim(const Route& route, std::optional<bson::Document> collation) override;
  std::unique_ptr<Writer> writer(std::size_t lane) override;
  [[nodiscard]] bool copies_indexes() const override { return plan_.kind != SinkKind::committing; }
  Result<> build_indexes(const Route& route, std::span<const bson::OwnedDocument> indexes) override;
  Result<> begin_resync(const Route& route) override;
  Result<> end_resync(const Route& route) override;
  TargetReader* reader() override { return this; }

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override;
  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override;
  void render(bson::Document document, std::string& out) const override { out += document.bytes(); }
  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override;

 protected:
  Link& link_;
  World& world_;
  Destination& destination_;
  const SinkPlan& plan_;
  std::array<std::size_t, names.size()> claimed_{};  ///< The incarnation of each target.

 private:
  class Lane;

  [[nodiscard]] Target& target_of(const Route& route) const {
    return destination_.targets.at(name_of(route.source));
  }
  [[nodiscard]] virtual Request to_request(const Batch& batch, std::size_t lane);
  [[nodiscard]] Result<std::vector<Reject>> write(const Batch& batch, std::size_t lane);

  std::uint64_t epoch_ = 0;
  std::array<Stamp, Destination::most_lanes> stamps_;
};

}  // namespace leafcutter::simulation
