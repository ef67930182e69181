#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "bson/view.h"
#include "config/config.h"
#include "config/merged_rules.h"
#include "rules/field_rules.h"

namespace leafcutter {

/// What becomes of a path of the source's documents.
struct PathFate {
  std::string path;     ///< After `rename`.
  bool hashed = false;  ///< It, or something below it, holds hashes instead of the values.
};

/// How one collection reaches one sink: the rules of every pattern that matches it, merged.
struct Route {
  Namespace source;
  std::vector<Namespace> former_names;
  std::string source_uuid;  ///< Of the collection that had those names.
  std::string target;
  Share share;  ///< The keys of the target that are this process's.
  /// `where` and `pipeline` as an array of stages for the server. Empty if there are none. The
  /// stages never change `_id`, and give at most one document for each that they get.
  bson::OwnedDocument stages;
  FieldRules fields;
  std::vector<Column> columns;
  /// Changes whenever the target would hold something else: with the rules, a hash key that is in
  /// use, the target's name, `deletes` or `operations`. It is stored, so it gives no secret away.
  /// Columns are not part of it: a sink changes them in place.
  std::string fingerprint;
  MergedRules rules;  ///< What `stages` and `fields` were made from.

  /// Nothing if the rules remove the path. Decides which of the source's indexes are built.
  [[nodiscard]] std::optional<PathFate> fate_of(std::string_view path) const;
};

/// Whether the file's `collections` match the name, and the sink takes it.
[[nodiscard]] bool takes(const Config& config, const SinkConfig& sink, const Namespace& name);

/// For a collection that the sink takes. The restrictions (`where`, `pipeline`, `include`,
/// `exclude`, `hash`) of its `former_names` hold too. Fails if the merged rules contradict each
/// other or the target's name is not legal.
[[nodiscard]] Result<Route> make_route(const Config& config, const SinkConfig& sink,
                                       const Namespace& name,
                                       std::span<const Namespace> former_names);

}  // namespace leafcutter
