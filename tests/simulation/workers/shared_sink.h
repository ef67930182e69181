#pragma once

#include <map>

#include "ports/sink.h"
#include "simulation/destination.h"
#include "simulation/workers/fake_topics.h"

namespace leafcutter::simulation {

/// A server that several workers write, with a fence for each part of each target.
struct SharedServer {
  struct Claim {
    std::string holder;
    std::uint64_t epoch = 0;
  };

  struct Table {
    std::map<std::int32_t, Claim> claims;
    Rows rows;
  };

  struct Contents {
    std::array<Table, Broker::topic_count> tables;
    Records checkpoint;
  };

  Contents contents;
  bool commits = false;
  Deletes deletes = Deletes::hard;
  bool refuses_unfit = true;
  bool may_go_back = true;  ///< Whether a key may be written with an earlier version.
};

class SharedSink final : public Sink, public TargetReader {
 public:
  SharedSink(Link& link, SharedServer& server) : link_(link), server_(server) {}

  Result<SinkFacts> connect(const Owner& owner) override;
  [[nodiscard]] std::string address(const Route& route) const override { return route.target; }
  Result<std::vector<MarkedSource>> marked() override { return {}; }
  Result<TargetState> inspect(const Route& route) override;
  Result<> begin_epoch(std::uint64_t epoch) override;
  Result<> claim(const Route& route, std::optional<bson::Document> collation) override;
  std::unique_ptr<Writer> writer(std::size_t lane) override;
  TargetReader* reader() override { return this; }

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override;
  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override;
  void render(bson::Document document, std::string& out) const override { out += document.bytes(); }
  [[nodiscard]] std::vector<std::string> differing_paths(
      std::string_view /*expected*/, std::string_view /*stored*/) const override {
    return {};
  }

 private:
  class Lane;

  [[nodiscard]] SharedServer::Table& table_of(const Route& route) const {
    return server_.contents.tables.at(name_of(route.source));
  }
  [[nodiscard]] Result<std::vector<Reject>> serve(const Batch& batch);
  [[nodiscard]] bool apply(const Write& write);

  Link& link_;
  SharedServer& server_;
  SharedServer::Claim own_;
  std::vector<std::pair<Name, std::int32_t>> claimed_;
};

}  // namespace leafcutter::simulation
