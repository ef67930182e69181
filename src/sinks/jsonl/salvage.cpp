#include "sinks/jsonl/salvage.h"

#include <algorithm>
#include <vector>

#include "sinks/jsonl/rotated_files.h"

namespace leafcutter::jsonl {
namespace {

namespace fs = std::filesystem;
using Kept = std::optional<std::size_t>;

/// After a power failure, pages that had not reached the disk may read as zeros.
bool is_start_but_for_holes(std::string_view found, std::string_view lines) {
  return std::ranges::equal(found, lines.substr(0, found.size()),
                            [](char is, char should) { return is == should || is == '\0'; });
}

Result<> fill_holes(const File& file, const Interrupted& append, std::string& found) {
  LC_ASSIGN(const File::Status status, file.status());
  if (status.st_ino != append.place.inode || !found.contains('\0') ||
      !is_start_but_for_holes(found, append.lines)) {
    return {};
  }
  found = append.lines.substr(0, found.size());
  LC_ASSIGN(const File not_appending, file.reopen(O_WRONLY));
  return not_appending.write_at(append.place.offset, found);
}

Result<Kept> salvage_in(const File& file, const Interrupted& append, bool may_write = true) {
  const auto& [place, lines] = append;
  LC_ASSIGN(const bool is_there, has_place(file, place));
  if (!is_there) return std::nullopt;
  LC_ASSIGN(std::string found, file.read_at(place.offset, lines.size()));
  LC_TRY(fill_holes(file, append, found));
  const std::size_t written = std::ranges::mismatch(found, lines).in1 - found.begin();
  std::size_t kept = lines.substr(0, written).rfind('\n') + 1;
  if (may_write && kept < written && written == found.size()) {
    kept = lines.find('\n', written) + 1;
    LC_TRY(file.write(lines.substr(written, kept - written)));
  }
  if (kept == 0 && place.offset == 0) return std::nullopt;
  LC_TRY(file.sync());
  return kept;
}

}  // namespace

Result<bool> begins_with(const File& file, const Interrupted& append) {
  LC_ASSIGN(const std::string found, file.read_at(0, append.lines.find('\n') + 1));
  return !found.empty() && is_start_but_for_holes(found, append.lines);
}

Result<Kept> salvage(const Interrupted& append, const fs::path& log, const File* held) {
  if (held != nullptr && held->status().value_or(File::Status{}).st_nlink > 0) {
    LC_ASSIGN(const Kept kept, salvage_in(*held, append));
    if (kept) return kept;
  }
  std::vector<fs::path> suspects = rotated_files(log, append.place.inode);
  if (std::error_code ignored; fs::is_regular_file(log, ignored)) {
    suspects.insert(suspects.begin(), log);
  }
  // The log may also have been truncated just before the append.
  const Interrupted at_start{{.inode = append.place.inode}, append.lines};
  for (const fs::path& path : suspects) {
    Result<File> file = File::open(path, O_RDWR | O_APPEND);
    const bool may_write = file.has_value();
    if (!may_write) file = File::open(path, O_RDONLY);
    if (!file) continue;
    LC_ASSIGN(Kept kept, salvage_in(*file, append, may_write));
    if (!kept && path == log) {
      LC_ASSIGN(kept, salvage_in(*file, at_start, may_write));
    }
    if (kept) return kept;
  }
  return std::nullopt;
}

}  // namespace leafcutter::jsonl
