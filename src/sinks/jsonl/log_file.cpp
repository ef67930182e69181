#include "sinks/jsonl/log_file.h"

#include <cerrno>
#include <tuple>

#include "base/log.h"
#include "sinks/jsonl/rotated_files.h"
#include "sinks/jsonl/salvage.h"

namespace leafcutter::jsonl {

Result<> end_last_line(const File& readable, const File& appending) {
  LC_ASSIGN(const std::uint64_t size, readable.size());
  if (size == 0) return {};
  LC_ASSIGN(const std::string last, readable.read_at(size - 1, 1));
  return last.empty() || last == "\n" ? Result<>() : appending.write("\n");
}

LogFile::~LogFile() {
  if (is_taken_over_) std::ignore = journal_.tidy();
}

Result<> LogFile::check_ours(const File& file) const {
  LC_ASSIGN(const File::Status status, file.status());
  if (!S_ISREG(status.st_mode)) {
    return halt(path_.string() + " is not a file that lines can be appended to",
                "name a regular file, a FIFO, or - for standard output");
  }
  if (status.st_size == 0 || adopt_) return {};
  const Place& place = journal_.place();
  LC_ASSIGN(const bool goes_on, has_place(file, place));
  if (goes_on && place.offset > 0) return {};
  LC_ASSIGN(const std::string lines, journal_.unfinished_lines());
  LC_ASSIGN(const bool was_begun, begins_with(file, {place, lines}));
  if (was_begun) return {};
  return halt(path_.string() + " holds other data",
              "choose another path, move the file away, or set adopt: true to append to it");
}

Result<> LogFile::inspect() const {
  Result<File> opened = File::open(path_, O_RDONLY | O_NONBLOCK);
  if (!opened && opened.error().code == ENOENT) return {};
  LC_ASSIGN(const File file, std::move(opened));
  LC_TRY(lock(file, path_));
  return check_ours(file);
}

Result<Place> LogFile::follow_path() {
  if (!file_ || !file_->is_at(path_)) {
    file_.reset();
    Result<File> opened = File::create(path_, O_APPEND);
    // A rotation makes the new file first, and hands it over afterwards.
    if (!opened && opened.error().code == EACCES && is_taken_over_) {
      opened.error().remedy = Remedy::retry;
    }
    LC_ASSIGN(File file, std::move(opened));
    LC_TRY(lock(file, path_));
    LC_TRY(check_ours(file));
    file_ = std::move(file);
  }
  LC_TRY(end_last_line(*file_, *file_));
  return end_of(*file_);
}

Result<> LogFile::take_over(std::string state) {
  LC_TRY(recover());
  LC_ASSIGN(const Place end, follow_path());
  LC_TRY(journal_.commit(std::move(state), end, {}));
  is_taken_over_ = true;
  return {};
}

Result<> LogFile::commit(std::string state, std::string_view lines) {
  if (lines.empty()) {
    // A deleted file keeps its space for as long as it is open.
    if (file_ && !file_->is_at(path_)) file_.reset();
    return journal_.commit(std::move(state), journal_.place(), {});
  }
  LC_ASSIGN(const Place end, follow_path());
  return journal_.commit(std::move(state), end, lines);
}

Result<> LogFile::flush(std::string_view lines) {
  if (lines.empty()) return {};
  LC_TRY(check_not_being_copied(*file_, path_));
  // A commit takes long enough for a rotation, whose file may be compressed the next moment.
  while (!file_->is_at(path_)) LC_TRY(commit(state(), lines));
  LC_TRY(file_->write(lines));
  LC_ASSIGN(const File::Status status, file_->status());
  if (status.st_nlink == 0) return retry(path_.string() + " was deleted during a write");
  LC_TRY(file_->sync());
  // A copy that begins after this check has the lines, and one that began before may lack them.
  LC_TRY(check_not_being_copied(*file_, path_));
  LC_ASSIGN(const Place end, end_of(*file_));
  if (end.offset < journal_.place().offset + lines.size()) {
    return retry(path_.string() + " was truncated during a write");
  }
  return journal_.finish(end);
}

Result<> LogFile::recover() {
  if (journal_.is_finished()) return {};
  if (const Result<File> log = File::open(path_, O_RDONLY | O_NONBLOCK)) {
    LC_TRY(check_not_being_copied(*log, path_));
  }
  LC_ASSIGN(const std::string lines, journal_.unfinished_lines());
  LC_ASSIGN(const auto kept, salvage({journal_.place(), lines}, path_, file_ ? &*file_ : nullptr));
  LC_ASSIGN(const Place end, follow_path());
  const bool was_untouched = journal_.place().offset == 0 && journal_.place().inode == end.inode;
  const std::string_view rest = std::string_view(lines).substr(kept.value_or(0));
  LC_TRY(journal_.commit(state(), end, rest));
  if (!kept && !was_untouched) {
    log::warning(
        "{} was rotated out of reach in the middle of a batch, which is written again whole and "
        "may repeat lines",
        path_.string());
  }
  return flush(rest);
}

}  // namespace leafcutter::jsonl
