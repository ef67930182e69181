#include "config/collection_rules.h"

#include <algorithm>
#include <array>

namespace leafcutter {
namespace {

using namespace std::string_view_literals;

std::string_view before_stars(std::string_view glob) { return glob.substr(0, glob.find('*')); }
std::string_view after_stars(std::string_view glob) { return glob.substr(glob.rfind('*') + 1); }

bool glob_matches(std::string_view glob, std::string_view text) {
  if (!glob.contains('*')) return glob == text;
  const std::string_view head = before_stars(glob);
  if (!text.starts_with(head)) return false;
  text.remove_prefix(head.size());
  glob.remove_prefix(head.size() + 1);
  while (glob.contains('*')) {
    const std::string_view piece = before_stars(glob);
    const std::size_t found = text.find(piece);
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + piece.size());
    glob.remove_prefix(piece.size() + 1);
  }
  return text.ends_with(glob);
}

bool globs_overlap(std::string_view left, std::string_view right) {
  if (!left.contains('*')) return glob_matches(right, left);
  if (!right.contains('*')) return glob_matches(left, right);
  // A star on each side can absorb whatever the other needs in the middle.
  return (left.starts_with(before_stars(right)) || right.starts_with(before_stars(left))) &&
         (left.ends_with(after_stars(right)) || right.ends_with(after_stars(left)));
}

bool is_reserved_database(std::string_view database) {
  return database == "admin" || database == "config" || database == "local";
}

/// Where the server builds the result of `$out` and the like before it renames that into place. The
/// rules for the final name would not apply to it.
bool is_scratch(std::string_view collection) {
  constexpr std::array scratch{"tmp.agg_out.*",         "tmp.mr.*",    "tmp*.convertToCapped.*",
                               "tmp*.renameCollection", "tmp*.rename", "tmp*.create"};
  return std::ranges::any_of(scratch,
                             [&](const char* glob) { return glob_matches(glob, collection); });
}

}  // namespace

bool is_reserved(const Namespace& name) {
  return is_reserved_database(name.database) || name.collection.starts_with("system.") ||
         name.collection == marks_collection || name.collection == "_leafcutter_state" ||
         is_scratch(name.collection);
}

bool is_legal(const Namespace& name) {
  constexpr std::size_t longest_database = 63;
  constexpr std::size_t longest_namespace = 255;
  return !name.database.empty() && name.database.size() <= longest_database &&
         name.database.find_first_of("/\\. \"$\0"sv) == std::string::npos &&
         !name.collection.empty() && !name.collection.starts_with('.') &&
         name.collection.find_first_of("$\0"sv) == std::string::npos &&
         name.text().size() <= longest_namespace;
}

bool NamePattern::matches(const Namespace& name) const {
  return glob_matches(parts.database, name.database) &&
         glob_matches(parts.collection, name.collection) && !is_reserved(name);
}

bool NamePattern::matches_database(std::string_view database) const {
  return glob_matches(parts.database, database) && !is_reserved_database(database);
}

bool NamePattern::overlaps(const NamePattern& other) const {
  return globs_overlap(parts.database, other.parts.database) &&
         globs_overlap(parts.collection, other.parts.collection);
}

}  // namespace leafcutter
