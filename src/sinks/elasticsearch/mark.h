#pragma once

#include <string>

#include "sinks/elasticsearch/document_ids.h"
#include "sinks/roster.h"

namespace leafcutter::search {

/// Whose an index is. It stands in the filter of an alias that matches nothing, and each version
/// has another alias. `_meta` would not do: it has no compare-and-set, and any write that adds a
/// field to the mappings can put an old one back.
struct Mark {
  std::string pipeline;
  std::string deployment;
  std::string target;
  MarkedSource source;
  Roster roster;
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
  /// From the text in an alias. A blank one if that is empty.
  [[nodiscard]] static Result<Mark> read(std::string_view json, std::string_view index);
  [[nodiscard]] std::string json() const;

  [[nodiscard]] bool is_of(const Owner& owner) const {
    return pipeline == owner.pipeline && deployment == owner.deployment;
  }
  /// A holder writes through this alias alone, and a claim removes those of the holders that it
  /// displaces, which is the fence. No index may have a capital letter in its name, so the server
  /// cannot create one in its place.
  [[nodiscard]] std::string write_alias(const Holding& holding) const;
  /// For this version, after the one whose alias was `previous`.
  [[nodiscard]] std::string alias_after(std::string_view previous) const;
};

/// The definition of a mark's alias, and the way back.
[[nodiscard]] bson::OwnedDocument alias_holding(std::string_view json);
[[nodiscard]] std::string_view text_in_alias(bson::Value definition);

/// In the names of all our aliases, after the target's. Neither they nor our indexes add a hyphen,
/// which could make them match a data stream's template, such as Elasticsearch's own `logs-*-*`.
inline constexpr std::string_view alias_infix = "_Leafcutter_";
inline constexpr std::string_view mark_infix = "_Leafcutter_mark_";

[[nodiscard]] inline std::string alias_prefix(const std::string& target) {
  return target + std::string(alias_infix);
}
[[nodiscard]] inline std::string next_alias(const std::string& target) {
  return alias_prefix(target) + "next";
}
[[nodiscard]] inline std::string retired_alias(const std::string& target) {
  return alias_prefix(target) + "retired";
}

}  // namespace leafcutter::search
