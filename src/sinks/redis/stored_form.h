#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ports/sink.h"

/// Values are plain JSON. With soft deletes, that of a deleted document ends in `deleted_at`, and a
/// source field of that name is escaped as in the MongoDB sink.
namespace leafcutter::redis {

/// So much of a value's end tells whether it is marked as deleted.
inline constexpr std::size_t marking_bytes =
    std::string_view(R"(,"deleted_at":"2026-01-31T09:30:00.000Z"})").size();

void append_value(bson::Document document, Deletes deletes, std::string& out);

/// `value` ends in a JSON object.
void mark_as_deleted(std::string& value, WallTime time);
[[nodiscard]] bool is_marked(std::string_view value);

/// What a write without a document makes of a value that stays. Nothing if that is no JSON object:
/// it could be neither marked nor redacted, and has to go.
[[nodiscard]] std::optional<std::string> amended(std::string_view value, const Write& write,
                                                 Deletes deletes);

}  // namespace leafcutter::redis
