#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/sqlite.h"
#include "ports/topics.h"

namespace leafcutter {

/// Where the last record about each `_id` of a topic is. It holds no documents, and little memory.
/// Used by one thread at a time, and no more after an error.
class KeyPlaces {
 public:
  [[nodiscard]] static Result<KeyPlaces> create(const std::string& topic);

  /// Each partition's messages must come in order.
  [[nodiscard]] Result<> add(std::span<const Message> messages, const LogConfig& log);
  [[nodiscard]] Result<std::vector<std::optional<Place>>> find(std::span<const bson::Value> ids);
  /// In an order that depends on the ids alone.
  [[nodiscard]] Result<KeyPage> live_keys(const std::string& from, std::size_t limit);

 private:
  explicit KeyPlaces(sqlite::Database database) : database_(std::move(database)) {}

  sqlite::Database database_;
};

}  // namespace leafcutter
