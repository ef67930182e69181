#include "sinks/sqlite/row_key.h"

#include "bson/builder.h"

namespace leafcutter::sqlite {

bson::OwnedValue id_of_row(const Cell& key, bson::KeyType bare) {
  if (const auto* text = std::get_if<std::string_view>(&key)) {
    if (std::optional<bson::OwnedValue> id = bson::from_key(*text, bare)) return *std::move(id);
    return bson::foreign_id(bson::Builder().text("", *text).finish()[""]);
  }
  if (const auto* blob = std::get_if<Blob>(&key)) {
    return bson::foreign_id(bson::Builder().binary("", blob->bytes).finish()[""]);
  }
  return bson::foreign_id({bson::Type::null, {}});
}

std::optional<Cell> row_of_id(bson::Value id, bson::KeyType bare, std::string& buffer) {
  const bson::Value foreign = bson::foreign_key_of(id);
  if (!foreign) {
    buffer.clear();
    bson::append_key(id, bare, buffer);
    return std::string_view(buffer);
  }
  if (foreign.type == bson::Type::binary) return Blob{foreign.as_binary()};
  if (foreign.type != bson::Type::string) return Null();
  // The table has been given its key type since, and the row may now be a document's own.
  if (bson::from_key(foreign.as_string(), bare)) return std::nullopt;
  return foreign.as_string();
}

}  // namespace leafcutter::sqlite
