#pragma once

#include <optional>
#include <string>

#include "bson/key.h"
#include "clients/sqlite.h"

/// Between `_id`s and a table's `id` column, which somebody else may have filled with anything: a
/// text that is no key, a blob, or NULL.
namespace leafcutter::sqlite {

[[nodiscard]] bson::OwnedValue id_of_row(const Cell& key, bson::KeyType bare);

/// Views `id` or `buffer`. Nothing if `id` stands for no row any more.
[[nodiscard]] std::optional<Cell> row_of_id(bson::Value id, bson::KeyType bare,
                                            std::string& buffer);

}  // namespace leafcutter::sqlite
