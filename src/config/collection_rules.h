#pragma once

#include <cstdint>
#include <string>

#include "change/namespace.h"

namespace leafcutter {

/// A line of the file, for messages.
struct Location {
  std::string file;
  int line = 0;

  [[nodiscard]] std::string text() const { return file + ':' + std::to_string(line); }
};

/// `database.collection`, where `*` matches any run of characters within either part.
struct NamePattern {
  Namespace parts;

  /// Never true for what cannot be watched (`admin`, `config`, `local`, `system.*`), nor for marks.
  [[nodiscard]] bool matches(const Namespace& name) const;
  [[nodiscard]] bool matches_database(std::string_view database) const;
  [[nodiscard]] bool names_one_database() const { return !parts.database.contains('*'); }
  [[nodiscard]] bool names_one_collection() const {
    return names_one_database() && !parts.collection.contains('*');
  }
};

enum class ColumnType : std::uint8_t { string, integer, number, boolean, timestamp, json };

struct Column {
  std::string path;  ///< Dotted, in the document as it is after the rules.
  ColumnType type = ColumnType::string;
};

/// One entry of `collections`.
struct CollectionRules {
  NamePattern pattern;
  Location location;
};

}  // namespace leafcutter
