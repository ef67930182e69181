#pragma once

#include <optional>

#include "bson/view.h"
#include "ports/source.h"

namespace leafcutter {

struct ParsedEvent {
  Event event;
  bool matters = false;  ///< False for a kind that changes nothing which a sink holds.
  /// Its token may be stored: a token repeats the event's key, which can hold a shard key's values,
  /// or its description, which can hold an index's filter.
  bool has_harmless_token = false;
  /// No other event shares its time.
  bool stands_alone = false;
};

[[nodiscard]] ParsedEvent parse_event(bson::Document raw);

}  // namespace leafcutter
