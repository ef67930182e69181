#pragma once

#include "sinks/mongodb/destination.h"

namespace leafcutter::mongo_sink {

/// Reads from the primary, which has every write that a checkpoint covers.
class MongoReader final : public TargetReader {
 public:
  explicit MongoReader(const Destination& destination) : destination_(destination) {}

  [[nodiscard]] Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                                     Listing listing) override;
  [[nodiscard]] Result<StoredDocuments> fetch(const Route& route,
                                              std::span<const bson::Value> ids) override;
  void render(bson::Document document, std::string& out) const override;
  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override;

 private:
  [[nodiscard]] bool is_marked(bson::Document stored) const;

  const Destination& destination_;
};

}  // namespace leafcutter::mongo_sink
