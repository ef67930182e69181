#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bson/key.h"
#include "sinks/roster.h"

namespace leafcutter::bigquery {

/// One line of a table's description. A view's has no roster and no key type.
struct Mark {
  std::string pipeline;
  std::string deployment;
  MarkedSource source;
  Roster roster;
  bson::KeyType keys = bson::KeyType::none;

  /// Nothing if the description has no such line.
  [[nodiscard]] static Result<std::optional<Mark>> read(std::string_view description,
                                                        std::string_view table);
  /// `description` with this mark instead of the one that it has. Other lines stay.
  [[nodiscard]] std::string put_into(std::string_view description) const;

  [[nodiscard]] bool is_of(const Owner& owner) const {
    return pipeline == owner.pipeline && deployment == owner.deployment;
  }
};

}  // namespace leafcutter::bigquery
