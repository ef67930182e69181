#include "sinks/bigquery/bigquery_sink.h"

#include "config/sink_type.h"
#include "sinks/bigquery/reader.h"
#include "sinks/bigquery/writer.h"

namespace leafcutter::bigquery {
namespace {

class BigQuerySink final : public Sink {
 public:
  BigQuerySink(const SinkConfig& sink, std::unique_ptr<Service> service)
      : sink_(sink),
        service_(std::move(service)),
        keeper_(*service_, sink),
        reader_(make_reader(*service_)) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    keeper_.owner = owner;
    LC_TRY(Dataset(*service_).exists());
    // One connection may carry no more than some megabytes a second.
    return SinkFacts{.writers = 4, .fenced = false};
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return "bigquery:" + config::type_of(sink_).place_of(sink_, route.target);
  }

  Result<std::vector<MarkedSource>> marked() override { return keeper_.marked(); }
  Result<TargetState> inspect(const Route& route) override { return keeper_.inspect(route); }

  Result<> begin_epoch(std::uint64_t epoch) override {
    keeper_.epoch = epoch;
    return {};
  }

  Result<> claim(const Route& route, std::optional<bson::Document> /*collation*/) override {
    return keeper_.claim(route);
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return make_writer(*service_, keeper_);
  }

  TargetReader* reader() override { return reader_.get(); }

 private:
  const SinkConfig& sink_;
  std::unique_ptr<Service> service_;
  Keeper keeper_;
  std::unique_ptr<TargetReader> reader_;
};

}  // namespace
}  // namespace leafcutter::bigquery

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_bigquery_sink(const SinkConfig& sink,
                                                 const BigQuerySinkConfig& own) {
  LC_ASSIGN(auto service, bigquery::Service::open(own));
  return std::make_unique<bigquery::BigQuerySink>(sink, std::move(service));
}

}  // namespace leafcutter
