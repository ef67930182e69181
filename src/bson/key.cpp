#include "bson/key.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/identity.h"
#include "bson/spelling.h"

namespace leafcutter::bson {
namespace {

/// In the order of KeyType.
constexpr std::array<std::string_view, 5> tags = {"$bson:", "$oid:", "$string:", "$int:", "$uuid:"};

std::string_view tag_of(KeyType type) { return tags[static_cast<std::size_t>(type)]; }

std::optional<KeyType> leading_tag(std::string_view text) {
  if (!text.starts_with('$')) return std::nullopt;
  const auto* const tag =
      std::ranges::find_if(tags, [&](std::string_view any) { return text.starts_with(any); });
  if (tag == tags.end()) return std::nullopt;
  return static_cast<KeyType>(tag - tags.begin());
}

bool is_clean_text(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    if (size == 0 || text.front() == '\0') return false;
    text.remove_prefix(size);
  }
  return true;
}

std::optional<std::int64_t> exact_integer(Value id) {
  if (id.type == Type::int32 || id.type == Type::int64) return id.as_integer();
  if (id.type != Type::float64 && id.type != Type::decimal128) return std::nullopt;
  const std::string canonical = canonical_id(id);
  if (static_cast<Type>(canonical.front()) != Type::int64) return std::nullopt;
  return load<std::int64_t>(&canonical[1]);
}

/// Skips dashes and makes what it can of the rest; from_key checks by spelling the result again.
std::string unhex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(text.front() == '-' ? 1 : 2)) {
    std::uint8_t byte = 0;
    std::from_chars(&text.front(), &text.front() + 2, byte, 16);
    if (text.front() != '-') bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::optional<OwnedValue> from_canonical(std::string_view canonical) {
  if (canonical.empty()) return std::nullopt;
  const auto type = static_cast<Type>(canonical.front());
  // No `_id` has these types, and a look-up of a regex would match other documents.
  if (type == Type::missing || type == Type::array || type == Type::regex ||
      type == Type::undefined) {
    return std::nullopt;
  }
  const OwnedDocument wrapper = Builder().value("", {type, canonical.substr(1)}).finish();
  if (!Document::parse(wrapper.view().bytes())) return std::nullopt;
  return OwnedValue(wrapper[""]);
}

std::optional<OwnedValue> read_key(KeyType type, std::string_view text) {
  switch (type) {
    case KeyType::object_id:
      if (const std::string bytes = unhex(text); bytes.size() == 12) {
        return OwnedValue({Type::object_id, bytes});
      }
      return std::nullopt;
    case KeyType::string:
      return OwnedValue(Builder().text("", text).finish()[""]);
    case KeyType::integer: {
      std::int64_t number = 0;
      std::from_chars(text.begin(), text.end(), number);
      return OwnedValue(Builder().int64("", number).finish()[""]);
    }
    case KeyType::uuid:
      return OwnedValue(Builder().binary("", unhex(text), uuid_subtype).finish()[""]);
    case KeyType::none:
      break;
  }
  return from_canonical(unhex(text));
}

}  // namespace

KeyType key_type_of(Value id) {
  if (id.type == Type::object_id) return KeyType::object_id;
  if (id.type == Type::string || id.type == Type::symbol) {
    return is_clean_text(id.as_string()) ? KeyType::string : KeyType::none;
  }
  if (is_uuid(id)) return KeyType::uuid;
  return exact_integer(id) ? KeyType::integer : KeyType::none;
}

std::string_view key_type_name(KeyType type) {
  return type == KeyType::none ? "" : tag_of(type).substr(1, tag_of(type).size() - 2);
}

KeyType key_type_named(std::string_view name) {
  return leading_tag(std::string("$").append(name).append(":")).value_or(KeyType::none);
}

bool looks_tagged(std::string_view text) { return leading_tag(text).has_value(); }

void append_key(Value id, KeyType bare, std::string& out) {
  const KeyType type = key_type_of(id);
  if (type != bare || type == KeyType::none || leading_tag(id.as_string())) out += tag_of(type);
  std::array<char, longest_spelling> text{};
  switch (type) {
    case KeyType::object_id:
      out.append(text.data(), spell_hex(text.data(), id.bytes));
      break;
    case KeyType::string:
      out += id.as_string();
      break;
    case KeyType::integer:
      out.append(text.data(), std::to_chars(text.begin(), text.end(), *exact_integer(id)).ptr);
      break;
    case KeyType::uuid:
      out.append(text.data(), spell_uuid(text.data(), id.as_binary()));
      break;
    case KeyType::none:
      out += hex(canonical_id(id));
      break;
  }
}

std::string to_key(Value id, KeyType bare) {
  std::string key;
  append_key(id, bare, key);
  return key;
}

std::optional<OwnedValue> from_key(std::string_view key, KeyType bare) {
  const std::optional<KeyType> tagged = leading_tag(key);
  std::optional<OwnedValue> id =
      read_key(tagged.value_or(bare), key.substr(tagged ? tag_of(*tagged).size() : 0));
  // "007" reads as 7, but a write to 7 would miss it.
  if (!id || to_key(id->view(), bare) != key) return std::nullopt;
  return id;
}

OwnedValue foreign_id(Value key) {
  return OwnedValue(Builder(Type::array).value("", key).finish().view().as_array());
}

}  // namespace leafcutter::bson
