#include "sinks/partition_sink.h"

#include "bson/partition_hash.h"

namespace leafcutter {
namespace {

class PartitionSink final : public Sink, private TargetReader {
 public:
  PartitionSink(std::unique_ptr<Sink> whole, Partition partition)
      : whole_(std::move(whole)), partition_(partition) {}

  Result<SinkFacts> connect(const Owner& owner) override { return whole_->connect(owner); }
  [[nodiscard]] std::string address(const Route& route) const override {
    return whole_->address(route);
  }
  Result<std::vector<MarkedSource>> marked() override { return whole_->marked(); }
  Result<TargetState> inspect(const Route& route) override { return whole_->inspect(route); }
  Result<> begin_epoch(std::uint64_t epoch) override { return whole_->begin_epoch(epoch); }
  Result<> claim(const Route& route, std::optional<bson::Document> collation) override {
    return whole_->claim(route, collation);
  }
  std::unique_ptr<Writer> writer(std::size_t lane) override { return whole_->writer(lane); }
  [[nodiscard]] bool copies_indexes() const override { return whole_->copies_indexes(); }
  Result<> build_indexes(const Route& route,
                         std::span<const bson::OwnedDocument> indexes) override {
    return whole_->build_indexes(route, indexes);
  }
  Result<> begin_resync(const Route& route) override { return whole_->begin_resync(route); }
  Result<> end_resync(const Route& route) override { return whole_->end_resync(route); }
  TargetReader* reader() override {
    return whole_->reader() == nullptr ? nullptr : static_cast<TargetReader*>(this);
  }

 private:
  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override {
    LC_ASSIGN(KeyPage page, whole_->reader()->keys(route, from, limit, listing));
    std::erase_if(page.ids, [&](const bson::OwnedValue& id) {
      return bson::partition_of(id.view(), partition_.count) != partition_.number;
    });
    return page;
  }
  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override {
    return whole_->reader()->fetch(route, ids);
  }
  void render(bson::Document document, std::string& out) const override {
    whole_->reader()->render(document, out);
  }
  [[nodiscard]] bool may_lack_documents() const override {
    return whole_->reader()->may_lack_documents();
  }
  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override {
    return whole_->reader()->differing_paths(expected, stored);
  }

  std::unique_ptr<Sink> whole_;
  Partition partition_;
};

}  // namespace

std::unique_ptr<Sink> keep_to_partition(std::unique_ptr<Sink> sink, Partition partition) {
  if (partition.is_whole()) return sink;
  return std::make_unique<PartitionSink>(std::move(sink), partition);
}

}  // namespace leafcutter
