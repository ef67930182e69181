#pragma once

#include <string>

#include "bson/json_form.h"
#include "bson/view.h"

namespace leafcutter::bson {

/// Appends plain JSON, whose forms docs/json.md lists. Whatever the value, that is valid JSON in
/// valid UTF-8, with no name twice in one object.
void append_plain_json(Value value, std::string& out);

/// Writes a finite number, as those of spelling.h do.
using SpellDouble = char* (*)(char* out, double number);
void append_plain_json(Value value, SpellDouble spell, std::string& out);

[[nodiscard]] std::string to_plain_json(Value value);

/// The same in any form, except that only `relaxed` too numbers a repeated name. It is always one
/// line.
void append_json(Value value, JsonForm form, std::string& out);

}  // namespace leafcutter::bson
