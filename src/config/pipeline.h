#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/collection_rules.h"

/// What `where` and `pipeline` may do, and what a stage does to a document's fields.
namespace leafcutter::config {

/// Refuses a query whose answer does not follow from the document alone.
[[nodiscard]] Result<> check_query(bson::Document query, const Location& location);

/// Refuses a stage that is not per document, could change `_id`, reads the whole document, or whose
/// result does not follow from the document alone.
[[nodiscard]] Result<> check_stage(const Stage& stage);

struct FieldRead {
  std::string path;
  std::string into;       ///< The field that is computed from it.
  bool verbatim = false;  ///< No operator stands between the two.
};

struct StageEffects {
  std::vector<FieldRead> reads;  ///< To compute fields; what only filters is not listed.
  std::vector<std::string> computed;
  std::vector<std::string> removed;
  std::vector<std::string> kept;
  bool drops_the_rest = false;  ///< Only `_id`, `kept` and `computed` are left.

  /// Whether a document can have the path after the stage.
  [[nodiscard]] bool leaves(std::string_view path, bool present_before) const;
};

[[nodiscard]] StageEffects effects_of(const Stage& stage);

}  // namespace leafcutter::config
