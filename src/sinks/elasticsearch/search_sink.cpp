#include "sinks/elasticsearch/search_sink.h"

#include <fmt/format.h>

#include "config/spelling.h"
#include "sinks/elasticsearch/bulk_writer.h"
#include "sinks/elasticsearch/index_reader.h"

namespace leafcutter::search {
namespace {

constexpr std::size_t writers = 4;

/// Matches every target of the sink, and their indexes.
std::string pattern_of(const SinkConfig& sink) {
  return ascii_lower(sink.target.substr(0, sink.target.find('{'))) + '*';
}

class SearchSink final : public Sink {
 public:
  SearchSink(const SinkConfig& sink, const SearchSinkConfig& own)
      : connection_(sink, own), reader_(make_reader(connection_)) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    keeper().owner = owner;
    LC_TRY(connection_.cluster.connect());
    return SinkFacts{.writers = writers, .rebuilds = true};
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return fmt::format("elasticsearch:{} {}", connection_.cluster.identity(), route.target);
  }

  Result<std::vector<MarkedSource>> marked() override {
    LC_ASSIGN(std::vector<Mark> marks,
              find_marks(connection_.cluster, keeper().owner, pattern_of(connection_.sink)));
    std::vector<MarkedSource> sources;
    sources.reserve(marks.size());
    for (Mark& mark : marks) sources.push_back(std::move(mark.source));
    return sources;
  }

  Result<TargetState> inspect(const Route& route) override {
    LC_ASSIGN(TargetState state, keeper().inspect(route));
    keeper().inspections.note(route, state);
    return state;
  }

  Result<> begin_epoch(std::uint64_t epoch) override {
    keeper().epoch = epoch;
    return {};
  }

  Result<> claim(const Route& route, std::optional<bson::Document> /*collation*/) override {
    LC_TRY(connection_.claims.change(route, [&] { return keeper().claim(route); }));
    return {};
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override { return make_writer(connection_); }

  Result<> begin_resync(const Route& route) override {
    LC_TRY(connection_.claims.change(route, [&] { return keeper().begin_resync(route); }));
    return {};
  }

  Result<> end_resync(const Route& route) override {
    LC_ASSIGN(const OwnTarget target,
              connection_.claims.change(route, [&] { return keeper().switch_to_next(route); }));
    return keeper().remove_retired(target);
  }

  TargetReader* reader() override { return reader_.get(); }

 private:
  Keeper& keeper() { return connection_.keeper; }

  Connection connection_;
  std::unique_ptr<TargetReader> reader_;
};

}  // namespace
}  // namespace leafcutter::search

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_search_sink(const SinkConfig& sink,
                                               const SearchSinkConfig& own) {
  return std::make_unique<search::SearchSink>(sink, own);
}

}  // namespace leafcutter
