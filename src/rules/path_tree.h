#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "config/merged_rules.h"

namespace leafcutter {

/// The paths that the field rules name, one node for each segment.
struct PathTree {
  std::string name;
  std::string new_name;  ///< Empty unless it is renamed.
  bool included = false;
  bool excluded = false;
  bool hashed = false;
  bool includes_below = false;
  bool restricts_below = false;  ///< Something below is excluded or hashed.
  bool renames_below = false;
  bool renames_child = false;
  /// The first bytes of the children's names, which rule most fields out at a glance.
  std::bitset<256> initials;
  std::vector<PathTree> children;

  [[nodiscard]] static PathTree of(const MergedRules& rules);

  [[nodiscard]] const PathTree* find(std::string_view segment) const {
    if (segment.empty() || !initials[static_cast<unsigned char>(segment.front())]) return nullptr;
    for (const PathTree& child : children) {
      if (child.name == segment) return &child;
    }
    return nullptr;
  }
};

}  // namespace leafcutter
