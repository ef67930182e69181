#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "ports/topics.h"
#include "sinks/kafka/context.h"

namespace leafcutter::kafka {

/// Lists the keys of a topic with tombstones for a sweep, from an index of the whole topic. While
/// that is being built, the pages are empty.
class KeyReader final : public TargetReader {
 public:
  explicit KeyReader(const Context& context) : context_(context) {}

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override;

  // A log is asked only for its keys.
  Result<StoredDocuments> fetch(const Route& /*route*/,
                                std::span<const bson::Value> /*ids*/) override {
    return halt("a Kafka topic is not read back by key");
  }
  void render(bson::Document /*document*/, std::string& /*out*/) const override {}
  [[nodiscard]] std::vector<std::string> differing_paths(
      std::string_view /*expected*/, std::string_view /*stored*/) const override {
    return {};
  }

 private:
  struct Indexed {
    std::string topic;
    std::vector<Part> parts;
    std::unique_ptr<Topics> topics;
    std::unique_ptr<TopicIndex> index;
    bool is_current = false;
  };

  [[nodiscard]] Result<> open(const std::string& name);

  const Context& context_;
  std::mutex mutex_;
  std::unique_ptr<Indexed> indexed_;  ///< One at a time, as sweeps are.
};

}  // namespace leafcutter::kafka
