#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "bson/key.h"
#include "bson/view.h"

namespace leafcutter::bigquery {

/// Turns what formats::write_row made into the protocol buffers of an AppendStream.
class RowEncoder {
 public:
  /// With `only`, the other JSON columns are left out.
  [[nodiscard]] std::string encode(bson::Document values, bson::KeyType bare, WallTime now,
                                   std::string_view only = {});

  /// Those that the row has.
  [[nodiscard]] static std::vector<std::string_view> json_columns(bson::Document values);

 private:
  std::string row_;
};

/// An `_id` as the column of that name has it.
void append_key_text(bson::Value id, bson::KeyType bare, std::string& out);

}  // namespace leafcutter::bigquery
