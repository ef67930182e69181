#include "sinks/elasticsearch/document_ids.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <charconv>

#include "bson/builder.h"
#include "bson/spelling.h"
#include "clients/sha256.h"

namespace leafcutter::search {
namespace {

constexpr std::size_t longest_id = 512;
constexpr std::string_view hash_tag = "$sha256:";
constexpr std::string_view binary_name = "binary";
constexpr std::uint8_t old_uuid_subtype = 3;

/// Nothing unless the value has a spelling of Monstache's that keys otherwise lack.
std::optional<std::uint8_t> plain_subtype(bson::Value id) {
  constexpr std::uint8_t repeats_its_length = 2;
  if (id.as_binary().empty()) return std::nullopt;
  const auto subtype = static_cast<std::uint8_t>(id.bytes[4]);
  if (subtype == bson::uuid_subtype || subtype == repeats_its_length) return std::nullopt;
  if (subtype == old_uuid_subtype && id.as_binary().size() != 16) return std::nullopt;
  return subtype;
}

void set_key(bson::Value id, const KeyForm& form, std::string& key) {
  key.clear();
  if (!form.bare_binary || plain_subtype(id) != form.bare_binary) {
    return bson::append_key(id, form.bare, key);
  }
  const auto spell = form.bare_binary == old_uuid_subtype ? bson::spell_uuid : bson::spell_base64;
  key.resize((2 * id.as_binary().size()) + bson::longest_spelling);
  key.resize(spell(key.data(), id.as_binary()) - key.data());
}

/// Makes what it can of any text; id_of_key checks by spelling the result again.
std::string binary_of(std::string_view key, std::uint8_t subtype) {
  if (subtype == old_uuid_subtype) {
    const auto uuid = bson::from_key(key, bson::KeyType::uuid);
    return uuid ? std::string(uuid->view().as_binary()) : "";
  }
  std::string bytes(key.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(key.data()),
                                   static_cast<int>(key.size()));
  bytes.resize(std::max(size - key.ends_with('=') - key.ends_with("=="), 0));
  return bytes;
}

std::optional<bson::OwnedValue> id_of_key(std::string_view key, const KeyForm& form) {
  if (!form.bare_binary) return bson::from_key(key, form.bare);
  std::optional<bson::OwnedValue> id = bson::from_key(key, bson::KeyType::none);
  if (!id) {
    const std::uint8_t subtype = *form.bare_binary;
    id.emplace(bson::Builder().binary("", binary_of(key, subtype), subtype).finish()[""]);
  }
  std::string again;
  set_key(id->view(), form, again);
  return again == key ? id : std::nullopt;
}

bool is_unfit(std::string_view key) {
  return key.empty() || key.size() > longest_id || is_hashed(key);
}

std::string hash_of(std::string_view key) { return std::string(hash_tag) + sha256_hex(key); }

}  // namespace

KeyForm KeyForm::suiting(bson::Value id, bool follows_monstache) {
  return {bson::key_type_of(id), follows_monstache ? plain_subtype(id) : std::nullopt};
}

KeyForm KeyForm::named(std::string_view name) {
  if (!name.starts_with(binary_name)) return {bson::key_type_named(name)};
  std::uint8_t subtype = 0;
  std::from_chars(name.begin() + binary_name.size(), name.end(), subtype);
  return {.bare_binary = subtype};
}

std::string KeyForm::name() const {
  if (bare_binary) return fmt::format("{}{}", binary_name, *bare_binary);
  return std::string(bson::key_type_name(bare));
}

bool DocumentId::set(bson::Value id, const KeyForm& form) {
  hash_.clear();
  if (const bson::Value foreign = bson::foreign_key_of(id)) {
    key_ = foreign.as_string();
    // The index has been given its form of keys since, and the document may now be an `_id`'s own.
    return is_hashed(key_) || !id_of_key(key_, form);
  }
  set_key(id, form, key_);
  if (is_unfit(key_)) hash_ = hash_of(key_);
  return true;
}

void DocumentId::append_to(std::string& out) const {
  append_quoted(hash_.empty() ? key_ : hash_, out);
}

std::optional<std::string_view> DocumentId::unfit_key() const {
  return hash_.empty() ? std::nullopt : std::optional<std::string_view>(key_);
}

bool is_hashed(std::string_view document_id) { return document_id.starts_with(hash_tag); }

bson::OwnedValue id_of_document(std::string_view document_id, std::string_view stored_key,
                                const KeyForm& form) {
  std::optional<bson::OwnedValue> id;
  if (!is_hashed(document_id)) {
    id = id_of_key(document_id, form);
  } else if (is_unfit(stored_key) && hash_of(stored_key) == document_id) {
    id = id_of_key(stored_key, form);
  }
  return id ? *std::move(id) : bson::foreign_id(bson::Builder().text("", document_id).finish()[""]);
}

void append_quoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", int{c});
    } else {
      out += c;
    }
  }
  out += '"';
}

}  // namespace leafcutter::search
