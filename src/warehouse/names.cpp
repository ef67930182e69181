#include "warehouse/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "bson/spelling.h"

namespace leafcutter::warehouse {
namespace {

constexpr std::string_view separator = "__";

bool is_legal(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string lower(std::string_view name) {
  std::string lowered(name);
  for (char& c : lowered) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lowered;
}

bool begins_legally(std::string_view name) {
  constexpr std::array<std::string_view, 9> bigquerys_own{
      "_table_",        "_file_",       "_partition",        "_row_timestamp",         "__root__",
      "_colidentifier", "_change_type", "_change_timestamp", "_change_sequence_number"};
  const std::string lowered = lower(name);
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::none_of(bigquerys_own, [&](auto own) { return lowered.starts_with(own); });
}

/// Underscores may lead a part, as in `_id` and `__v`. Elsewhere they must not pass for a joint.
bool can_be_read_back(const Path& path) {
  return std::ranges::all_of(path, [&](const std::string& part) {
    const std::size_t start = part.find_first_not_of('_');
    return start != std::string::npos && std::ranges::all_of(part, is_legal) &&
           part.find(separator, start) == std::string::npos &&
           (&part == &path.back() || !part.ends_with('_'));
  });
}

char nearest_legal(std::string_view character) {
  constexpr std::string_view from_a_grave =
      "AAAAAAACEEEEIIIIDNOOOOO_OUUUUY_saaaaaaaceeeeiiiidnooooo_ouuuuy_y";
  if (character.size() == 2 && character.front() == '\xc3') {
    return from_a_grave[character.back() & 0x3f];
  }
  return is_legal(character.front()) ? character.front() : '_';
}

std::string likeness_of(std::string_view text) {
  std::string likeness;
  while (!text.empty()) {
    const std::size_t size = std::max<std::size_t>(bson::character_size(text), 1);
    likeness += nearest_legal(text.substr(0, size));
    text.remove_prefix(size);
  }
  return likeness;
}

}  // namespace

Names::Names(std::size_t longest, std::span<const std::string_view> reserved) : longest_(longest) {
  for (const std::string_view name : reserved) taken_.insert(lower(name));
}

std::string Names::give(const Path& path) {
  std::string joined = fmt::to_string(fmt::join(path, separator));
  if (can_be_read_back(path) && joined.size() <= longest_ && begins_legally(joined) &&
      take(joined)) {
    return joined;
  }
  std::string stem = likeness_of(joined);
  if (!begins_legally(stem + '_')) stem.insert(0, "f");
  stem.resize(std::min(stem.size(), longest_ - std::string_view("_123abc").size()));
  const std::string identity = fmt::to_string(fmt::join(path, std::string_view("\0", 1)));
  for (XXH32_hash_t seed = 0;; ++seed) {
    const XXH32_hash_t digest = XXH32(identity.data(), identity.size(), seed);
    std::string name = fmt::format("{}_{:06x}", stem, digest >> 8);
    if (take(name)) return name;
  }
}

bool Names::take(std::string_view name) { return taken_.insert(lower(name)).second; }

}  // namespace leafcutter::warehouse
