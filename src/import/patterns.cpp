#include "import/patterns.h"

#include <algorithm>
#include <string>
#include <utility>

#include "config/collection_rules.h"

namespace leafcutter::importing {
namespace {

constexpr std::size_t most_patterns = 4096;
constexpr std::size_t longest_regex = 16'384;
constexpr int deepest_group = 8;

using Globs = std::vector<std::string>;

bool covers_text(const std::string& outer, const std::string& inner) {
  // Under a prefix, so that no name counts as reserved.
  return NamePattern{{"-", '-' + outer}}.matches({"-", '-' + inner});
}

std::optional<std::string> narrower(const std::string& left, const std::string& right) {
  if (covers_text(left, right)) return right;
  if (covers_text(right, left)) return left;
  return std::nullopt;
}

std::optional<Globs> take_alternatives(std::string_view& rest, int depth);

/// Anchors stay in the result, as the characters ^ and $.
std::optional<Globs> take_piece(std::string_view& rest, int depth) {
  const auto take = [&](std::string_view start) {
    const bool is_there = rest.starts_with(start);
    if (is_there) rest.remove_prefix(start.size());
    return is_there;
  };
  if (take(".*")) return Globs{"*"};
  if (take("\\.") || take("[.]")) return Globs{"."};
  if (take("\\-")) return Globs{"-"};
  if (take("(?:") || take("(")) {
    const std::optional<Globs> inner = take_alternatives(rest, depth + 1);
    return take(")") ? inner : std::nullopt;
  }
  const std::string first(1, rest.front());
  if (std::string_view("\\[]{}*+?").contains(first)) return std::nullopt;
  rest.remove_prefix(1);
  return Globs{first};
}

std::optional<Globs> take_alternatives(std::string_view& rest, int depth) {
  if (depth > deepest_group) return std::nullopt;
  Globs all;
  Globs branch{""};
  while (!rest.empty() && rest.front() != ')') {
    if (rest.front() == '|') {
      rest.remove_prefix(1);
      std::ranges::move(std::exchange(branch, {""}), std::back_inserter(all));
      continue;
    }
    const std::optional<Globs> piece = take_piece(rest, depth);
    if (!piece || all.size() + (branch.size() * piece->size()) > most_patterns) return std::nullopt;
    Globs longer;
    for (const std::string& end : *piece) {
      for (const std::string& start : branch) longer.push_back(start + end);
    }
    branch = std::move(longer);
  }
  std::ranges::move(branch, std::back_inserter(all));
  return all;
}

std::optional<Namespace> pattern_of_glob(const std::string& glob, NamePart part) {
  if (part == NamePart::database) return Namespace{glob, "*"};
  if (part == NamePart::collection) return Namespace{"*", glob};
  return glob.contains('.') ? std::optional(Namespace::parse(glob)) : std::nullopt;
}

}  // namespace

bool is_literal(const Namespace& pattern) { return NamePattern{pattern}.names_one_collection(); }

bool covers(const Namespace& outer, const Namespace& inner) {
  return covers_text(outer.database, inner.database) &&
         covers_text(outer.collection, inner.collection);
}

bool overlap(const Namespace& left, const Namespace& right) {
  return NamePattern{left}.overlaps({right});
}

std::optional<Patterns> intersect(const Patterns& left, const Patterns& right) {
  Patterns common;
  for (const Namespace& one : left) {
    for (const Namespace& other : right) {
      if (!overlap(one, other)) continue;
      const auto database = narrower(one.database, other.database);
      const auto collection = narrower(one.collection, other.collection);
      if (!database || !collection || common.size() == most_patterns) return std::nullopt;
      const Namespace both{*database, *collection};
      if (!std::ranges::contains(common, both)) common.push_back(both);
    }
  }
  return common;
}

std::optional<Patterns> patterns_of_name(std::string_view name, NamePart part) {
  if (name.contains('*')) return std::nullopt;
  return pattern_of_glob(std::string(name), part).transform([](const Namespace& pattern) {
    return Patterns{pattern};
  });
}

std::optional<Patterns> patterns_of_regex(std::string_view regex, NamePart part, bool is_anchored) {
  if (regex.size() > longest_regex) return std::nullopt;
  std::optional<Globs> globs = take_alternatives(regex, 0);
  if (!globs || !regex.empty()) return std::nullopt;
  Patterns patterns;
  const std::string open_end = is_anchored ? "" : "*";
  for (std::string& glob : *globs) {
    glob.starts_with('^') ? glob.erase(0, 1) : glob.insert(0, open_end);
    glob.ends_with('$') ? glob.erase(glob.size() - 1) : glob.append(open_end);
    while (glob.contains("**")) glob.erase(glob.find("**"), 1);
    // The regular expression shop.* runs on into the name of the collection.
    const bool ends_in_database = !is_anchored || glob.find('*') == glob.size() - 1;
    if (part == NamePart::whole && ends_in_database && glob.ends_with('*') && !glob.contains('.')) {
      glob += ".*";
    }
    const std::optional<Namespace> pattern = pattern_of_glob(glob, part);
    if (!pattern || glob.find_first_of("^$") != std::string::npos) return std::nullopt;
    patterns.push_back(*pattern);
  }
  return patterns;
}

}  // namespace leafcutter::importing
