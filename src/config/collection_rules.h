#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "bson/view.h"
#include "change/namespace.h"

namespace leafcutter {

/// A line of the file, for messages.
struct Location {
  std::string file;
  int line = 0;

  [[nodiscard]] std::string text() const { return file + ':' + std::to_string(line); }
  /// The error for something that is wrong on this line.
  [[nodiscard]] Failure refuse(const std::string& message, std::string hint = {}) const {
    return bad_input(text() + ": " + message, std::move(hint));
  }
};

/// `database.collection`, where `*` matches any run of characters within either part.
struct NamePattern {
  Namespace parts;

  /// Never true for what cannot be watched (`admin`, `config`, `local`, `system.*`), nor for marks.
  [[nodiscard]] bool matches(const Namespace& name) const;
  [[nodiscard]] bool matches_database(std::string_view database) const;
  /// Whether some name could match both.
  [[nodiscard]] bool overlaps(const NamePattern& other) const;
  [[nodiscard]] bool names_one_database() const { return !parts.database.contains('*'); }
  [[nodiscard]] bool names_one_collection() const {
    return names_one_database() && !parts.collection.contains('*');
  }
};

/// Whether the name belongs to MongoDB itself or to our marks.
[[nodiscard]] bool is_reserved(const Namespace& name);

/// Whether MongoDB would accept the name for a collection.
[[nodiscard]] bool is_legal(const Namespace& name);

enum class ColumnType : std::uint8_t { string, integer, number, boolean, timestamp, json };

struct Column {
  std::string path;  ///< Dotted, in the document as it is after the rules.
  ColumnType type = ColumnType::string;
  Location location;
};

/// A dotted path into the source's documents.
struct RulePath {
  std::string path;
  Location location;
};

/// Both paths have the same parent.
struct Rename {
  std::string from;
  std::string to;
  Location location;
};

struct Stage {
  bson::OwnedDocument document;
  Location location;
};

/// One entry of `collections`.
struct CollectionRules {
  NamePattern pattern;
  Location location;
  bson::OwnedDocument where;
  std::vector<Stage> pipeline;
  std::optional<std::vector<RulePath>> include;
  std::vector<RulePath> exclude;
  std::vector<RulePath> hash;
  std::vector<Rename> rename;
  std::vector<Column> columns;
  bool optional = false;  ///< The collection and its paths may not exist yet.

  [[nodiscard]] bool restricts() const {
    return !where.empty() || !pipeline.empty() || include || !exclude.empty() || !hash.empty();
  }
};

}  // namespace leafcutter
