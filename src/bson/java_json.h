#pragma once

#include <string>
#include <string_view>

#include "bson/json_form.h"
#include "bson/view.h"

namespace leafcutter::bson {

struct JavaStyle {
  JsonForm form = JsonForm::legacy;
  bool is_compact = false;   ///< No space follows a comma, as in Debezium.
  bool stays_valid = false;  ///< `legacy` wraps NaN and the infinities, which it else leaves bare.
};

/// Stands before the hex of a byte that is not valid UTF-8. Any parser reads `\xNN`, as in plain
/// JSON, and ours knows it from a text that was so, whose backslash has the short escape.
inline constexpr std::string_view raw_byte_escape = "\\u005cx";

/// Appends the value as MongoDB's Java driver writes it, which both Kafka connectors use; `plain`
/// is as everywhere. So that it reads back, a document that starts like a type's wrapper has the
/// `$` of that name escaped.
void append_java_json(Value value, JavaStyle style, std::string& out);

}  // namespace leafcutter::bson
