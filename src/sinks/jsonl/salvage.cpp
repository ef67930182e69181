#include "sinks/jsonl/salvage.h"

#include <algorithm>
#include <vector>

#include "sinks/jsonl/journal.h"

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

/// As audit.jsonl.1 and audit.jsonl-20260131 are after audit.jsonl.
bool is_named_after(const fs::path& file, const fs::path& log) {
  const std::string name = file.filename().string();
  const std::string base = log.filename().string();
  return name.starts_with(base + '.') || name.starts_with(base + '-');
}

/// The log, then the file that was the log, then copies from the newest on. Not just any file with
/// the right lines, since another sink's may have the same.
std::vector<fs::path> suspects(const fs::path& log, std::uint64_t inode) {
  std::vector<std::pair<fs::file_time_type, fs::path>> rotated;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(log), error)) {
    File::Status status{};
    if (::stat(entry.path().c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        fs::exists(journal_path(entry.path()), error)) {
      continue;
    }
    if (status.st_ino == inode) {
      rotated.emplace_back(fs::file_time_type::max(), entry.path());
    } else if (is_named_after(entry.path(), log)) {
      rotated.emplace_back(entry.last_write_time(error), entry.path());
    }
  }
  std::ranges::sort(rotated, std::greater());
  std::vector<fs::path> paths;
  if (fs::is_regular_file(log, error)) paths.push_back(log);
  for (auto& [time, path] : rotated) paths.push_back(std::move(path));
  return paths;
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
  // The log may also have been truncated just before the append.
  const Interrupted at_start{{.inode = append.place.inode}, append.lines};
  for (const fs::path& path : suspects(log, append.place.inode)) {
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
