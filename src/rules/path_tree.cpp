#include "rules/path_tree.h"

#include <algorithm>

#include "config/field_path.h"

namespace leafcutter {
namespace {

/// The node of `path`, with `flag` set on each node above it.
PathTree& insert(PathTree& root, std::string_view path, bool PathTree::* flag) {
  PathTree* node = &root;
  for (const std::string_view segment : field_path::segments(path)) {
    node->*flag = true;
    node->initials.set(static_cast<unsigned char>(segment.front()));
    const auto found = std::ranges::find(node->children, segment, &PathTree::name);
    node = found != node->children.end()
               ? &*found
               : &node->children.emplace_back(PathTree{.name = std::string(segment)});
  }
  return *node;
}

}  // namespace

PathTree PathTree::of(const MergedRules& rules) {
  PathTree root{.included = !rules.include};
  for (const std::string& path : rules.include.value_or(std::vector<std::string>())) {
    insert(root, path, &PathTree::includes_below).included = true;
  }
  for (const std::string& path : rules.exclude) {
    insert(root, path, &PathTree::restricts_below).excluded = true;
  }
  for (const std::string& path : rules.hash) {
    insert(root, path, &PathTree::restricts_below).hashed = true;
  }
  for (const Rename& rename : rules.rename) {
    insert(root, rename.from, &PathTree::renames_below).new_name = field_path::leaf(rename.to);
    std::string_view parent = field_path::parent(rename.from);
    if (!parent.empty()) parent.remove_suffix(1);
    (parent.empty() ? root : insert(root, parent, &PathTree::renames_below)).renames_child = true;
  }
  return root;
}

}  // namespace leafcutter
