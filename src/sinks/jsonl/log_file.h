#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/jsonl/journal.h"

namespace leafcutter::jsonl {

/// Whichever regular file is at a path, which is only ever appended to, and a state that changes
/// together with it. Lines go to the journal first, so an append that a crash or an error has cut
/// short can be completed.
class LogFile {
 public:
  /// With `adopt`, it also appends to a file that holds other data.
  LogFile(std::filesystem::path path, bool adopt)
      : path_(std::move(path)), adopt_(adopt), journal_(path_) {}
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  /// Comes first, and changes nothing.
  [[nodiscard]] Result<> load() { return journal_.load(); }
  /// Halts if the path has other data. Changes nothing.
  [[nodiscard]] Result<> inspect() const;
  /// Completes what an earlier run left unfinished, creates the file, and commits the state.
  [[nodiscard]] Result<> take_over(std::string state);

  /// That of the last commit. Empty if there was none.
  [[nodiscard]] const std::string& state() const { return journal_.state(); }

  /// Once this succeeds the lines are sure to be appended, by flush() or by the next run.
  [[nodiscard]] Result<> commit(std::string state, std::string_view lines);
  /// Appends and syncs the `lines` that have just been committed.
  [[nodiscard]] Result<> flush(std::string_view lines);
  /// Appends what is missing of the last commit. Must succeed before the next.
  [[nodiscard]] Result<> recover();

 private:
  [[nodiscard]] Result<> check_ours(const File& file) const;
  /// Opens the file that has the path now, and gives the place of its next line.
  [[nodiscard]] Result<Place> follow_path();

  std::filesystem::path path_;
  bool adopt_;
  Journal journal_;
  std::optional<File> file_;
  bool is_taken_over_ = false;
};

/// Ends a last line that somebody has left open, so that it does not spoil the next.
[[nodiscard]] Result<> end_last_line(const File& readable, const File& appending);

}  // namespace leafcutter::jsonl
