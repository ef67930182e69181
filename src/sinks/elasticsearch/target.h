#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ports/sink.h"
#include "sinks/elasticsearch/cluster.h"
#include "sinks/elasticsearch/document_ids.h"

/// What the server holds for one target.
namespace leafcutter::search {

/// Stands under `_meta.leafcutter` in an index's mappings.
struct Mark {
  std::string pipeline;
  std::string deployment;
  std::string target;
  MarkedSource source;
  std::uint64_t epoch = 0;
  std::uint64_t generation = 1;  ///< One more than that of the index that it replaces.
  KeyForm keys;
  std::uint64_t version_offset = 0;
  std::string layout;       ///< Layout::fingerprint.
  std::string contents;     ///< contents_of() the route that it was made for.
  bool is_adopted = false;  ///< Somebody else made the index.
  bool has_successor = false;
  /// How many documents it refused while a resync built it, rounded up a little.
  std::uint64_t refused = 0;

  /// Changes when the documents may take another shape: with the rules, or the collection.
  [[nodiscard]] static std::string contents_of(const Route& route);
  /// A blank one if there is none.
  [[nodiscard]] static Result<Mark> read(bson::Value meta, std::string_view index);
  /// The `_meta` that has this mark and the other fields of `others`.
  [[nodiscard]] bson::OwnedDocument within(bson::Document others) const;

  [[nodiscard]] bool is_of(const Owner& owner) const {
    return pipeline == owner.pipeline && deployment == owner.deployment;
  }
  /// Writes go through this alias alone, and each claim removes the last one's, which is the fence.
  /// No index may have a capital letter in its name, so the server cannot create one in its place.
  [[nodiscard]] std::string write_alias() const;
};

struct Index {
  std::string name;
  bson::OwnedDocument aliases;
  bson::OwnedDocument meta;
  bson::OwnedDocument settings;  ///< Flat.
  Mark mark;
  bool is_marked = false;  ///< Not by the mark of another target, as a clone is.
};

/// Aliases tell the part that each index plays, since one request changes several at once.
struct Target {
  std::optional<Index> live;  ///< What readers get under the target's name.
  std::optional<Index> next;  ///< What a resync is building.
  std::vector<Index> retired;

  /// The one that must be whole in the end.
  [[nodiscard]] const std::optional<Index>& newest() const { return next && live ? next : live; }
};

/// What the names of all our aliases start with. Neither they nor our indexes add a hyphen, which
/// could make them match a data stream's template, such as Elasticsearch's own `logs-*-*`.
[[nodiscard]] inline std::string alias_prefix(const std::string& target) {
  return target + "_Leafcutter_";
}
[[nodiscard]] inline std::string next_alias(const std::string& target) {
  return alias_prefix(target) + "next";
}
[[nodiscard]] inline std::string retired_alias(const std::string& target) {
  return alias_prefix(target) + "retired";
}

/// Halts on a name that is not, or does not stand for, one whole index.
[[nodiscard]] Result<Target> look_at(Cluster& cluster, const std::string& target);

/// Of `owner`, in every index that the login may see. `pattern` is asked for if it may not see all.
[[nodiscard]] Result<std::vector<Mark>> find_marks(Cluster& cluster, const Owner& owner,
                                                   const std::string& pattern);

/// Makes every write so far visible to searches.
[[nodiscard]] Result<> refresh(Cluster& cluster, const std::string& index);

/// With every write so far.
[[nodiscard]] Result<std::uint64_t> count_documents(Cluster& cluster, const std::string& index);

/// An index's mappings, with only the parts whose names match `parts`.
/// Nothing if they are nested too deeply to be read.
[[nodiscard]] Result<std::optional<bson::OwnedDocument>> mappings_of(Cluster& cluster,
                                                                     const std::string& index,
                                                                     std::string_view parts);

/// Fails if a shard is missing from the reply to a search or a count.
[[nodiscard]] Result<> check_shards(const bson::OwnedDocument& reply, const std::string& index);

}  // namespace leafcutter::search
