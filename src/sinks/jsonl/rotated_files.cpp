#include "sinks/jsonl/rotated_files.h"

#include <algorithm>
#include <chrono>
#include <tuple>

#include "sinks/jsonl/journal.h"

namespace leafcutter::jsonl {
namespace {

namespace fs = std::filesystem;

struct Neighbour {
  fs::path path;
  File::Status status{};
};

/// As audit.jsonl.1 and audit.jsonl-20260131 are after audit.jsonl.
bool is_named_after(const fs::path& file, const fs::path& log) {
  const std::string name = file.filename();
  const std::string base = log.filename();
  return name.starts_with(base + '.') || name.starts_with(base + '-');
}

std::vector<Neighbour> neighbours(const fs::path& log, bool under_any_name) {
  std::vector<Neighbour> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(log), ignored)) {
    File::Status status{};
    if ((under_any_name || is_named_after(entry.path(), log)) &&
        ::stat(entry.path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      found.push_back({entry.path(), status});
    }
  }
  return found;
}

bool has_journal(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(journal_path(file), ignored);
}

/// For as long as a copy may take to be synced, which is also how long one that no truncation
/// follows holds the sink up. An empty file could be a copy of any log, so it gets less time.
bool is_fresh(const File::Status& status) {
  using namespace std::chrono;
  const bool is_empty = status.st_size == 0;
  const timespec& time = is_empty ? status.st_mtim : status.st_ctim;
  const sys_time<nanoseconds> changed(seconds(time.tv_sec) + nanoseconds(time.tv_nsec));
  return abs(system_clock::now() - changed) < (is_empty ? 1s : 10s);
}

Result<bool> begin_alike(const fs::path& copy, const File& original) {
  constexpr std::size_t enough = 4096;
  const auto start =
      File::open(copy, O_RDONLY).and_then([](const File& file) { return file.read_at(0, enough); });
  if (!start) return false;
  LC_ASSIGN(const std::string own, original.read_at(0, start->size()));
  return own == *start;
}

}  // namespace

std::vector<fs::path> rotated_files(const fs::path& log, std::uint64_t inode) {
  std::vector<Neighbour> found = neighbours(log, true);
  std::ranges::sort(found, std::greater(), [&](const Neighbour& each) {
    const timespec& written = each.status.st_mtim;
    return std::tuple(each.status.st_ino == inode, written.tv_sec, written.tv_nsec);
  });
  std::vector<fs::path> paths;
  for (const auto& [path, status] : found) {
    if ((status.st_ino == inode || is_named_after(path, log)) && !has_journal(path)) {
      paths.push_back(path);
    }
  }
  return paths;
}

Result<> check_not_being_copied(const File& file, const fs::path& log) {
  for (const auto& [path, status] : neighbours(log, false)) {
    if (!is_fresh(status) || file.is_at(path) || has_journal(path)) continue;
    LC_ASSIGN(const bool is_copy, begin_alike(path, file));
    if (is_copy) return retry(log.string() + " is being copied, and may be truncated next");
  }
  return {};
}

}  // namespace leafcutter::jsonl
