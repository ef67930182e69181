#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"

namespace leafcutter {

/// The rules of several entries as one. Lists of paths are sorted, and none holds a path that lies
/// within another, so the same rules written differently come out the same.
struct MergedRules {
  std::vector<bson::OwnedDocument> where;
  std::vector<Stage> pipeline;
  std::optional<std::vector<std::string>> include;
  std::vector<std::string> exclude;
  std::vector<std::string> hash;
  std::vector<Rename> rename;
  std::vector<Column> columns;

  /// Whether nothing of a path of the source's documents leaves.
  [[nodiscard]] bool removes(std::string_view path) const;
  /// Whether the path, or something below it, holds hashes.
  [[nodiscard]] bool hashes(std::string_view path) const;
  [[nodiscard]] std::string renamed(std::string_view path) const;
};

/// Refuses an entry that contradicts itself.
[[nodiscard]] Result<> check_entry(const CollectionRules& entry);

/// The rules of the file and the sink for a collection, with the restrictions of its former names.
/// Fails if they contradict each other.
[[nodiscard]] Result<MergedRules> merge_rules(const Config& config, const SinkConfig& sink,
                                              const Namespace& name,
                                              std::span<const Namespace> former_names);

}  // namespace leafcutter
