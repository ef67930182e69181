#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/json.h"
#include "import/patterns.h"

/// What can be told of a query on change events. A term is one entry of a query.
namespace leafcutter::importing {

/// The terms that must all hold, with `$and` undone.
[[nodiscard]] std::vector<Node> terms_of(const Node& query);

/// The paths that a term reads. An operator that could read anything, like `$expr`, counts as one.
[[nodiscard]] std::vector<std::string> paths_of(const Node& term);

/// Whether a term on `operationType` alone lets that type pass. Nothing for any other term.
[[nodiscard]] std::optional<bool> passes_operation(const Node& term, std::string_view operation);

/// True only if every event of that type passes.
[[nodiscard]] bool passes_every(const Node& term, std::string_view operation);

/// Whether an event passes that has none of the term's paths.
[[nodiscard]] bool passes_without_fields(const Node& term);

/// The collections that a term on `ns` lets pass.
[[nodiscard]] std::optional<Patterns> collections_of(const Node& term);

/// The term with the first part taken off each path.
[[nodiscard]] Node without_first_part(Node term);

}  // namespace leafcutter::importing
