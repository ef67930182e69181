#pragma once

#include <string>
#include <string_view>

#include "bson/key.h"

/// Between `_id`s and the names of keys, `TARGET:KEY`.
namespace leafcutter::redis {

/// Each of these sets `name`.
void name_document(std::string_view target, bson::Value id, bson::KeyType bare, std::string& name);

/// Also for a foreign id. False if that stands for no key any more.
[[nodiscard]] bool name_key(std::string_view target, bson::Value id, bson::KeyType bare,
                            std::string& name);

/// The name that an application would give it: without a tag, whatever the type of `id` is.
void name_natural_key(std::string_view target, bson::Value id, std::string& name);

/// A foreign id for a key that somebody else made up.
[[nodiscard]] bson::OwnedValue id_of_key(std::string_view target, std::string_view name,
                                         bson::KeyType bare);

/// Whether the keys of one target are among those under the other.
[[nodiscard]] bool are_nested(std::string_view one, std::string_view other);

/// For Sink::address.
[[nodiscard]] std::string address_of(std::string_view place, std::string_view target);

/// The glob for just the names that start with `target` and a colon.
[[nodiscard]] std::string pattern_under(std::string_view target);

}  // namespace leafcutter::redis
