#pragma once

#include "formats/keyed_message.h"
#include "simulation/fake_sink.h"

namespace leafcutter::simulation {

/// One process's client of compacted topics: marked and listed like a mirror, and written like a
/// log.
class FakeTopic final : public FakeSink {
 public:
  using FakeSink::FakeSink;

  Result<SinkFacts> connect(const Owner& /*owner*/) override {
    return link_.call(
        [&] { return Result<SinkFacts>(SinkFacts{.checkpoint = destination_.checkpoint.list()}); });
  }
  [[nodiscard]] bool copies_indexes() const override { return false; }
  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Producer>(*this);
  }

 private:
  class Producer final : public Writer {
   public:
    explicit Producer(FakeTopic& topic) : topic_(topic) {}
    Result<std::vector<Reject>> write(const Batch& batch) override {
      return topic_.link_.call([&] { return topic_.serve(batch); });
    }

   private:
    FakeTopic& topic_;
  };

  Result<std::vector<Reject>> serve(const Batch& batch) {
    LC_TRY(destination_.answer(link_.world().now));
    for (const Write& write : batch.writes) {
      const bson::Document message = *write.document;
      if (message.bytes().contains(secret)) link_.world().fail("a topic was sent the secret");
      const bson::Value event = message[formats::keyed::value];
      if (event["clusterTime"]) destination_.events.insert(event["wallTime"].as_integer());
      if (!write.id) continue;
      Row& row = destination_.targets.at(name_of(write.route->source)).rows.at(key_of(write.id));
      log::debug("{}: {} {}/{} v{}", destination_.plan.name, event["operationType"].as_string(),
                 write.route->target, key_of(write.id),
                 event["fullDocument"]["version"].as_integer());
      if (message[formats::keyed::tombstone]) {
        row = {};
      } else if (event["fullDocument"].is_container()) {
        row = {std::make_shared<const bson::OwnedDocument>(event["fullDocument"].as_document())};
      }
    }
    if (batch.checkpoint != nullptr) destination_.checkpoint.apply(*batch.checkpoint);
    return {};
  }
};

}  // namespace leafcutter::simulation
