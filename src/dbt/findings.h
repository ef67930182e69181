#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "dbt/layout.h"
#include "rules/route.h"

/// What the samples have shown is kept in the project, so that a rare field's column does not come
/// and go from one sample to the next.
namespace leafcutter::dbt {

inline constexpr std::string_view findings_file = "leafcutter_fields.jsonc";

struct Finding {
  Namespace collection;
  std::string rules;  ///< The route's fingerprint.
  Layout layout;
};

/// A collection that gets models.
struct Subject {
  Route route;
  Layout layout;  ///< Inferred.
};

[[nodiscard]] std::string write_findings(std::span<const Subject> subjects);
[[nodiscard]] Result<std::vector<Finding>> read_findings(std::string_view text);

/// Adds the earlier findings to the subjects, unless they were made under other rules, which may
/// have let more through. Subjects that were known come first, so that they keep their names.
void recall(std::span<const Finding> earlier, std::vector<Subject>& subjects);

}  // namespace leafcutter::dbt
