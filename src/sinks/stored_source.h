#pragma once

#include "bson/builder.h"
#include "ports/sink.h"

/// A MarkedSource among the fields of a mark that is stored as plain JSON.
namespace leafcutter {

void write_source(const MarkedSource& source, bson::Builder& mark);
[[nodiscard]] MarkedSource read_source(bson::Document mark);

/// Empty for no bytes.
[[nodiscard]] std::string uuid_text(std::string_view bytes);

}  // namespace leafcutter
