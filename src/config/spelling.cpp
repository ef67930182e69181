#include "config/spelling.h"

#include <algorithm>

#include "base/text.h"

namespace leafcutter {
namespace {

std::string folded(std::string_view text) {
  std::string out = ascii_lower(text);
  std::erase_if(out, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return out;
}

/// Tries each edit at the first difference, which is linear in the length for a small budget.
bool within_edits(std::string_view left, std::string_view right, int budget) {
  const auto common = std::ranges::mismatch(left, right).in1 - left.begin();
  left.remove_prefix(common);
  right.remove_prefix(common);
  if (left.empty() || right.empty()) return std::ssize(left) + std::ssize(right) <= budget;
  if (budget == 0) return false;
  const auto after = [&](std::size_t from_left, std::size_t from_right) {
    return within_edits(left.substr(from_left), right.substr(from_right), budget - 1);
  };
  const bool swapped =
      left.size() > 1 && right.size() > 1 && left[0] == right[1] && left[1] == right[0];
  return after(1, 1) || after(1, 0) || after(0, 1) || (swapped && after(2, 2));
}

std::optional<int> slips_between(std::string_view left, std::string_view right) {
  const std::string a = folded(left);
  const std::string b = folded(right);
  const auto [shorter, longer] = std::minmax({a.size(), b.size()});
  // Among very short names, every one is an edit away from many others.
  const int allowed = (longer >= 3 ? 1 : 0) + (shorter >= 6 ? 1 : 0);
  for (int edits = 0; edits <= allowed; ++edits) {
    if (within_edits(a, b, edits)) return edits;
  }
  return std::nullopt;
}

}  // namespace

std::string ascii_lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

bool is_near_miss(std::string_view left, std::string_view right) {
  return slips_between(left, right).has_value();
}

std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> candidates) {
  std::optional<std::string_view> best;
  int fewest = 0;
  for (const std::string_view candidate : candidates) {
    const std::optional<int> slips = slips_between(word, candidate);
    if (slips && (!best || *slips < fewest)) {
      best = candidate;
      fewest = *slips;
    }
  }
  return best;
}

std::string quote_name(std::string_view name) {
  if (name.contains(':') || name.contains('\n')) return "(not shown)";
  return '"' + printable(name) + '"';
}

}  // namespace leafcutter
