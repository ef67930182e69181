#pragma once

#include <string>

#include "import/draft.h"
#include "import/settings.h"

/// The connector's `pipeline`, which works on change events, as filters and rules.
namespace leafcutter::importing {

/// What the stages so far have left of an event.
struct EventShape {
  bool updates_have_documents = false;
  std::vector<std::vector<std::string>> kept;  ///< For each stage that keeps only some paths.
  std::vector<std::string> removed;

  [[nodiscard]] bool has_all_of(std::string_view path) const;
};

/// Each returns why it cannot be translated, or nothing if it was.
using Obstacle = std::optional<std::string_view>;

[[nodiscard]] Obstacle translate_match(const Node& query, const EventShape& shape, Draft& draft,
                                       Settings& settings);
/// `$project` or `$unset`.
[[nodiscard]] Obstacle translate_projection(const Node& stage, EventShape& shape, Draft& draft,
                                            Settings& settings);

void translate_pipeline(const Node& stages, EventShape shape, Draft& draft, Settings& settings);

}  // namespace leafcutter::importing
