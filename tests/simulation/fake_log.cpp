#include "simulation/fake_log.h"

#include <algorithm>

namespace leafcutter::simulation {
namespace {

Name name_in(bson::Value name) {
  return name_of({std::string(name["db"].as_string()), std::string(name["coll"].as_string())});
}

}  // namespace

class FakeLog::Lane final : public Writer {
 public:
  explicit Lane(FakeLog& log) : log_(log) {}
  Result<std::vector<Reject>> write(const Batch& batch) override {
    return log_.link_.call([&] { return log_.serve(batch); });
  }

 private:
  FakeLog& log_;
};

Result<SinkFacts> FakeLog::connect(const Owner& /*owner*/) {
  return link_.call([&]() -> Result<SinkFacts> {
    if (!plan_.commits()) return SinkFacts();
    return SinkFacts{.checkpoint = destination_.checkpoint.list()};
  });
}

std::unique_ptr<Writer> FakeLog::writer(std::size_t /*lane*/) {
  return std::make_unique<Lane>(*this);
}

Result<std::vector<Reject>> FakeLog::serve(const Batch& batch) {
  LC_TRY(destination_.answer(world_.now));
  const auto is_unfit = [](const Write& write) {
    return !!(*write.document)["fullDocument"]["unfit"];
  };
  if (!plan_.commits() && std::ranges::any_of(batch.writes, is_unfit)) {
    return Failure({Remedy::reject, "the receiver refuses one"});
  }
  // A file knows the batch that it has just written.
  if (!plan_.commits() || std::exchange(written_, batch.stamp) != batch.stamp) {
    for (const Write& write : batch.writes) {
      check(*write.document);
      fold(*write.document);
    }
  }
  if (batch.checkpoint != nullptr) destination_.checkpoint.apply(*batch.checkpoint);
  return {};
}

void FakeLog::check(bson::Document message) {
  if (message.bytes().contains(secret)) world_.fail("{} was sent the secret", plan_.name);
  const std::string stamp(message["meta"]["stamp"].as_string());
  const bool is_new = destination_.messages.emplace(message["_id"]["_data"].as_string()).second;
  const bool has_risen = std::exchange(destination_.last_stamp, stamp) < stamp;
  if (plan_.commits() && (!is_new || !has_risen)) {
    world_.fail("{} was sent {} again", plan_.name, message["_id"]["_data"].as_string());
  }
  if (!message["clusterTime"] || !is_new) return;
  // The fake source gives each event's place in the oplog as its wall time.
  const auto place = static_cast<std::size_t>(message["wallTime"].as_integer());
  if (plan_.commits() && !destination_.events.empty() && place < *destination_.events.rbegin()) {
    world_.fail("{} was sent event {} out of order", plan_.name, place);
  }
  destination_.events.insert(place);
}

void FakeLog::fold(bson::Document message) {
  const std::string_view operation = message["operationType"].as_string();
  const Name name = name_in(message["ns"]);
  const bson::Value id = message["documentKey"]["_id"];
  const bson::Value document = message["fullDocument"];
  log::debug("{}: {} {}/{} v{}", plan_.name, operation, names.at(name).collection, key_of(id),
             document["version"].as_integer());
  Rows& rows = destination_.targets.at(name).rows;
  if (!id) {
    rows = {};
  } else if (operation == "delete") {
    rows.at(key_of(id)) = {};
  } else if (document.is_container()) {
    rows.at(key_of(id)) = {std::make_shared<const bson::OwnedDocument>(document.as_document())};
  }
}

}  // namespace leafcutter::simulation
