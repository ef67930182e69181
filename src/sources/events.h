#pragma once

#include <optional>

#include "bson/view.h"
#include "ports/source.h"

namespace leafcutter {

struct ParsedEvent {
  Event event;
  bool matters = false;  ///< False for a kind that changes nothing which a sink holds.
  /// Of an event that the server has split: the fragments that follow this one.
  std::optional<std::int64_t> fragments_to_come;
};

/// The event's token is still the server's.
[[nodiscard]] ParsedEvent parse_event(bson::Document raw);

}  // namespace leafcutter
