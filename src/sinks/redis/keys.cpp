#include "sinks/redis/keys.h"

#include "bson/builder.h"

namespace leafcutter::redis {

void name_document(std::string_view target, bson::Value id, bson::KeyType bare, std::string& name) {
  name.assign(target).push_back(':');
  bson::append_key(id, bare, name);
}

bool name_key(std::string_view target, bson::Value id, bson::KeyType bare, std::string& name) {
  const bson::Value foreign = bson::foreign_key_of(id);
  if (!foreign) {
    name_document(target, id, bare, name);
    return true;
  }
  name.assign(target).append(":").append(foreign.as_binary());
  // The target may have been given its key type since, which makes this a document's own key.
  return !bson::from_key(foreign.as_binary(), bare);
}

void name_natural_key(std::string_view target, bson::Value id, std::string& name) {
  if (id.type == bson::Type::string) {
    name.assign(target).append(":").append(id.as_string());
  } else {
    name_document(target, id, bson::key_type_of(id), name);
  }
}

bson::OwnedValue id_of_key(std::string_view target, std::string_view name, bson::KeyType bare) {
  const std::string_view key = name.substr(target.size() + 1);
  if (std::optional<bson::OwnedValue> id = bson::from_key(key, bare)) return *std::move(id);
  return bson::foreign_id(bson::Builder().binary("", key).finish()[""]);
}

bool are_nested(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return other.starts_with(one) && other.substr(one.size()).starts_with(':');
}

std::string address_of(std::string_view place, std::string_view target) {
  return std::string("redis://").append(place).append(" ").append(target);
}

std::string pattern_under(std::string_view target) {
  std::string pattern;
  for (const char letter : target) {
    if (std::string_view(R"(*?[]\)").contains(letter)) pattern += '\\';
    pattern += letter;
  }
  return pattern + ":*";
}

}  // namespace leafcutter::redis
