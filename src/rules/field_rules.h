#pragma once

#include <string>

#include "bson/view.h"

namespace leafcutter {

/// `include`, `exclude`, `hash` and `rename`, compiled. Immutable, so any thread may use it.
class FieldRules {
 public:
  /// True if apply() would copy every document unchanged.
  [[nodiscard]] bool changes_nothing() const;

  /// Appends the document as it may leave the process to `out`.
  void apply(bson::Document document, std::string& out) const;
};

}  // namespace leafcutter
