#pragma once

#include <string>

#include "formats/ruled_change.h"

namespace leafcutter::formats {

/// Appends a document with the values of row::fields, in their order and without the NULLs. `_id`
/// is still BSON, and `loaded_at` is left to the sink.
void write_row(const RuledChange& change, std::string& out);

}  // namespace leafcutter::formats
