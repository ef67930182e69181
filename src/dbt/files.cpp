#include "dbt/files.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <charconv>

namespace leafcutter::dbt {
namespace {

constexpr int format_version = 1;
constexpr std::string_view lead = "Written by leafcutter dbt, format ";

std::string sealed(std::string_view path, std::string_view body) {
  // With the path, a copy under another name is the user's.
  const XXH64_hash_t seed = XXH64(path.data(), path.size(), 0);
  const std::string line = fmt::format("{}{}, checksum {:016x}. Your edits are kept.", lead,
                                       format_version, XXH64(body.data(), body.size(), seed));
  if (path.ends_with(".sql")) return fmt::format("{{# {} -#}}\n{}", line, body);
  return fmt::format("{} {}\n{}", path.ends_with(".jsonc") ? "//" : "#", line, body);
}

/// 0 for a file that is not ours.
int format_of(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::size_t at = line.find(lead);
  int version = 0;
  if (at != std::string_view::npos) {
    std::from_chars(line.begin() + at + lead.size(), line.end(), version);
  }
  return version;
}

/// Git may change the line ends, which is no edit.
std::string with_plain_line_ends(std::string text) {
  std::erase(text, '\r');
  return text;
}

}  // namespace

Result<std::vector<FileStep>> plan_files(const Files& wanted, const Files& present) {
  std::vector<FileStep> steps;
  for (const auto& [path, body] : wanted) {
    if (!present.contains(path)) steps.push_back({path, Step::write, sealed(path, body)});
  }
  for (const auto& [path, found] : present) {
    const std::string text = with_plain_line_ends(found);
    const int version = format_of(text);
    if (version > format_version) {
      return halt(fmt::format("{} was written by a later version of Leafcutter", path),
                  "use that version, or another folder");
    }
    const bool is_intact = text == sealed(path, text.substr(text.find('\n') + 1));
    if (const auto body = wanted.find(path); body != wanted.end()) {
      std::string fresh = sealed(path, body->second);
      const Step change = is_intact ? Step::write : Step::leave_edited;
      steps.push_back({path, fresh == text ? Step::none : change, std::move(fresh)});
    } else if (version > 0) {
      steps.push_back({path, is_intact ? Step::remove : Step::leave_obsolete});
    }
  }
  return steps;
}

}  // namespace leafcutter::dbt
