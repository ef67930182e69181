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
  /// The same for an event's `updateDescription`. `later` is the document after the change and
  /// before the rules, or empty. It only shows where a rename cannot apply.
  void apply_to_description(bson::Document description, bson::Document later,
                            std::string& out) const;
  /// The same for an event's `documentKey`, whose names are the paths of a shard key.
  void apply_to_key(bson::Document key, bson::Document later, std::string& out) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace leafcutter
