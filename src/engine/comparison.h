#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/change.h"
#include "engine/lookup.h"
#include "ports/sink.h"
#include "ports/source.h"

namespace leafcutter {

enum class Mismatch : std::uint8_t {
  missing,
  extra,
  different,
  refused,  ///< The source cannot apply the rules' stages to the document.
};

/// Names a key and paths, never values.
struct Difference {
  BindingRef binding;
  bson::OwnedValue id;
  Mismatch kind = Mismatch::missing;
  std::vector<std::string> paths;
};

/// Adds where the target differs from `expected`, which answers for `ids`, before the field rules.
[[nodiscard]] Result<> compare(TargetReader& target, const BindingRef& binding,
                               std::span<const bson::Value> ids, std::span<const Answer> expected,
                               std::vector<Difference>& differences);

/// Compares one collection with its copy, exact in type. Its calls block.
struct Comparison {
  Source& source;
  TargetReader& target;
  BindingRef binding;
  ClusterTime not_before;

  struct Chunk {
    std::vector<Difference> differences;
    std::size_t documents = 0;  ///< That should be in the copy.
    std::size_t scanned = 0;
    std::size_t bytes = 0;
    std::optional<KeyRange> rest;
  };

  /// Finds what is missing or different among the first documents of `range`.
  [[nodiscard]] Result<Chunk> compare_range(KeyRange range, std::size_t limit) const;
  /// Finds every kind of difference among distinct `ids`.
  [[nodiscard]] Result<Chunk> compare_keys(std::span<const bson::Value> ids) const;
};

}  // namespace leafcutter
