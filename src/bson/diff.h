#pragma once

#include <string>
#include <vector>

#include "bson/view.h"

namespace leafcutter::bson {

/// The dotted paths at which two documents differ in type, value or presence. A document whose
/// fields differ only in order is named itself; the outermost as "(field order)".
[[nodiscard]] std::vector<std::string> differing_paths(Document left, Document right);

}  // namespace leafcutter::bson
