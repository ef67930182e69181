#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "bson/key.h"
#include "bson/view.h"

namespace leafcutter::bigquery {

/// Adds what formats::write_row made to `rows`, which are a serialized ProtoRows as an AppendStream
/// takes it. With `only`, the other JSON columns are left out.
void append_row(bson::Document values, bson::KeyType bare, WallTime now, std::string& rows,
                std::string_view only = {});

/// Those that the row has.
[[nodiscard]] std::vector<std::string_view> json_columns(bson::Document values);

/// An `_id` as the column of that name has it.
void append_key_text(bson::Value id, bson::KeyType bare, std::string& out);

}  // namespace leafcutter::bigquery
