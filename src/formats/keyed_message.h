#pragma once

#include <string_view>

/// The fields that the message for a keyed log has beside `stamp` and `document`. They only carry
/// a change from append_message to RecordWriter.
namespace leafcutter::formats::keyed {

/// The document's `_id`, if it is about one.
inline constexpr std::string_view id = "id";
/// A document that is the key, where `_id` alone does not make it.
inline constexpr std::string_view key = "key";
inline constexpr std::string_view value = "value";
/// Present if a tombstone follows the value, or stands alone.
inline constexpr std::string_view tombstone = "tombstone";
/// Present for a resync.
inline constexpr std::string_view resync = "resync";

}  // namespace leafcutter::formats::keyed
