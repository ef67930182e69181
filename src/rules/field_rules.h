#pragma once

#include <memory>
#include <string>

#include "bson/view.h"
#include "config/merged_rules.h"

namespace leafcutter {

/// `include`, `exclude`, `hash` and `rename`, compiled. Immutable, so any thread may use it.
class FieldRules {
 public:
  FieldRules() = default;
  FieldRules(const MergedRules& rules, std::string hash_key);

  /// True if apply() would copy every document unchanged.
  [[nodiscard]] bool changes_nothing() const { return !compiled_; }

  /// Appends the document as it may leave the process to `out`, which must not hold `document`.
  void apply(bson::Document document, std::string& out) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace leafcutter
