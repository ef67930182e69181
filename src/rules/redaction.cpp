#include "rules/redaction.h"

#include <algorithm>

#include "config/field_path.h"

namespace leafcutter {
namespace {

template <class T>
void add_once(std::vector<T>& items, T item) {
  if (!std::ranges::contains(items, item)) items.push_back(std::move(item));
}

void add_stored_paths(std::string_view path, const RulesHistory& history,
                      std::vector<std::string>& paths) {
  std::vector<std::string> prefixes{""};
  for (const std::string_view segment : field_path::segments(path)) {
    std::vector<std::string_view> names{segment};
    for (const auto& [from, to] : history.renames) {
      if (from == std::string_view(path.begin(), segment.end()))
        names.push_back(field_path::leaf(to));
    }
    std::vector<std::string> longer;
    for (const std::string& prefix : prefixes) {
      for (const std::string_view name : names) {
        longer.push_back((prefix.empty() ? prefix : prefix + '.') + std::string(name));
      }
    }
    prefixes = std::move(longer);
  }
  for (std::string& stored : prefixes) add_once(paths, std::move(stored));
}

}  // namespace

RulesHistory extend_history(RulesHistory history, const MergedRules& rules) {
  for (const Rename& rename : rules.rename) add_once(history.renames, {rename.from, rename.to});
  for (const std::string& path : rules.hash) {
    if (!std::ranges::contains(history.hashed, path)) add_once(history.newly_hashed, path);
  }
  history.hashed = rules.hash;
  return history;
}

FieldRules make_redaction(const MergedRules& rules, const RulesHistory& history) {
  MergedRules stored;
  if (rules.include) {
    stored.include.emplace();
    for (const std::string& path : *rules.include) add_stored_paths(path, history, *stored.include);
  }
  for (const std::string& path : rules.exclude) add_stored_paths(path, history, stored.exclude);
  for (const std::string& path : history.newly_hashed)
    add_stored_paths(path, history, stored.exclude);
  return {stored, {}};
}

}  // namespace leafcutter
