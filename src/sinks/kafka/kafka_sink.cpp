#include "sinks/kafka/kafka_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "sinks/kafka/key_reader.h"
#include "sinks/kafka/publisher.h"

namespace leafcutter::kafka {
namespace {

class KafkaSink final : public Sink {
 public:
  KafkaSink(const SinkConfig& sink, const KafkaSinkConfig& own, std::unique_ptr<Client> reader)
      : reader_(std::move(reader)),
        context_{sink, own, *reader_},
        keeper_(context_),
        keys_(context_) {}

  Result<SinkFacts> connect(const Owner& owner) override {
    const std::scoped_lock guard(mutex_);
    context_.owner = owner;
    LC_ASSIGN(cluster_, cluster_id(*reader_));
    LC_ASSIGN(const std::uint64_t epoch, keeper_.highest_epoch());
    LC_ASSIGN(std::vector<Record> checkpoint, book_.emplace(context_).load());
    return SinkFacts{.checkpoint = std::move(checkpoint), .epoch = epoch};
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    std::string place = fmt::format("kafka:{}/{}", cluster_, route.target);
    // Kafka takes these two for the same.
    std::ranges::replace(place, '.', '_');
    if (context_.sink.log.tombstones) return place;
    return fmt::format("{}/{}/{}", place, context_.sink.name, route.source.text());
  }

  Result<std::vector<MarkedSource>> marked() override { return keeper_.marked(); }

  Result<TargetState> inspect(const Route& route) override { return keeper_.inspect(route); }

  Result<> begin_epoch(std::uint64_t epoch) override {
    const std::scoped_lock guard(mutex_);
    LC_TRY(context_.ensure_table(context_.checkpoint_topic()));
    LC_TRY(keeper_.announce(epoch));
    const std::string id =
        context_.transactional_id(context_.owner.holder, epoch, context_.is_worker());
    LC_ASSIGN(std::unique_ptr<Producer> producer, Producer::open(context_.own.access, id));
    // If this process was frozen before that fence, it has hit its successor. That one recovers by
    // starting over, as long as this one writes nothing.
    LC_TRY(keeper_.review({}));
    if (!context_.is_worker()) LC_TRY(book_->check_unmoved_by({id}));
    publisher_.emplace(context_, keeper_, *book_, std::move(producer), id);
    return {};
  }

  Result<> claim(const Route& route, std::optional<bson::Document> /*collation*/) override {
    LC_TRY(keeper_.claim(route));
    if (!context_.is_worker()) return {};
    const std::scoped_lock guard(mutex_);
    std::set<std::string> fenced = keeper_.fenced();
    if (fenced == checked_) return {};
    LC_TRY(book_->check_unmoved_by(fenced));
    checked_ = std::move(fenced);
    return {};
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Lane>(*this);
  }

  TargetReader* reader() override { return context_.sink.log.tombstones ? &keys_ : nullptr; }

 private:
  class Lane final : public Writer {
   public:
    explicit Lane(KafkaSink& sink) : sink_(sink) {}

    Result<std::vector<Reject>> write(const Batch& batch) override {
      const std::scoped_lock guard(sink_.mutex_);
      return sink_.publisher_->write(batch);
    }

   private:
    KafkaSink& sink_;
  };

  std::unique_ptr<Client> reader_;
  Context context_;
  std::string cluster_;
  Keeper keeper_;
  KeyReader keys_;

  std::mutex mutex_;
  std::optional<Book> book_;            ///< From connect on.
  std::optional<Publisher> publisher_;  ///< From begin_epoch on.
  std::set<std::string> checked_;       ///< Fenced writers that have not moved the checkpoint.
};

}  // namespace
}  // namespace leafcutter::kafka

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_kafka_sink(const SinkConfig& sink, const KafkaSinkConfig& own) {
  LC_ASSIGN(auto reader, kafka::open_table_reader(own.access));
  return std::make_unique<kafka::KafkaSink>(sink, own, std::move(reader));
}

}  // namespace leafcutter
