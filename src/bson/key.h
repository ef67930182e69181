#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bson/view.h"

/// `_id`s as text, for targets that are keyed by text. Equal ids have one key, and different ids
/// never share one. A key is valid UTF-8 without NUL. docs/json.md lists the forms.
namespace leafcutter::bson {

/// The kinds of `_id` that have a natural text. A target records the first kind that it stores:
/// those ids go bare, and all others bear a tag.
enum class KeyType : std::uint8_t { none, object_id, string, integer, uuid };

[[nodiscard]] KeyType key_type_of(Value id);

/// For storing. An unknown name gives KeyType::none.
[[nodiscard]] std::string_view key_type_name(KeyType type);
[[nodiscard]] KeyType key_type_named(std::string_view name);

/// Whether the text starts as a tagged key does.
[[nodiscard]] bool looks_tagged(std::string_view text);

void append_key(Value id, KeyType bare, std::string& out);
[[nodiscard]] std::string to_key(Value id, KeyType bare);

/// The id that has exactly this key. Nothing for a text that somebody else made up.
[[nodiscard]] std::optional<OwnedValue> from_key(std::string_view key, KeyType bare);

/// An id that stands for a target's entry whose key belongs to no id, and that carries `key` back
/// to the sink. It is an array, which no `_id` can be, so the source never has it and it gets
/// deleted.
[[nodiscard]] OwnedValue foreign_id(Value key);

/// What foreign_id was given. Missing for every other id.
[[nodiscard]] inline Value foreign_key_of(Value id) {
  return id.type == Type::array ? id["0"] : Value();
}

}  // namespace leafcutter::bson
