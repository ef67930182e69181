#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "clients/file.h"
#include "sinks/jsonl/place.h"

namespace leafcutter::jsonl {

/// Hidden, so that the patterns of a rotation or a log shipper miss it.
[[nodiscard]] std::filesystem::path journal_path(const std::filesystem::path& log);

/// The file beside a log that holds one entry: the sink's state, and the lines that must be in the
/// log for that state to be true. A new entry replaces the last whole or not at all.
///
/// The file has two headers, used in turn, and then the bodies. A new body never overlaps the last.
class Journal {
 public:
  explicit Journal(const std::filesystem::path& log) : log_(log), path_(journal_path(log)) {}

  /// Locks and reads the file, if there is one.
  [[nodiscard]] Result<> load();

  /// Empty until the first commit.
  [[nodiscard]] const std::string& state() const { return state_; }
  /// Where the unfinished lines begin, or else where the log ended.
  [[nodiscard]] const Place& place() const { return header_.place; }
  [[nodiscard]] bool is_finished() const {
    return header_.lines_size == 0 || header_.finished != 0;
  }
  /// Empty if the entry is finished.
  [[nodiscard]] Result<std::string> unfinished_lines() const;

  /// Durable on success. Creates the file if need be. After an error the file has either entry,
  /// and this object the old one.
  [[nodiscard]] Result<> commit(std::string state, const Place& place, std::string_view lines);
  /// Notes that the lines are durable in the log, which ends at `end`. The note is not synced,
  /// since the log can show the same.
  [[nodiscard]] Result<> finish(const Place& end);
  /// Leaves no line in the file of a finished entry.
  [[nodiscard]] Result<> tidy();

 private:
  struct Header {
    std::array<char, 16> magic{};
    std::uint64_t format = 0;
    std::uint64_t sequence = 0;
    std::uint64_t body_offset = 0;
    std::uint64_t state_size = 0;
    std::uint64_t lines_size = 0;
    std::uint64_t state_checksum = 0;
    std::uint64_t lines_checksum = 0;
    std::uint64_t finished = 0;
    Place place;
    std::uint64_t checksum = 0;  ///< Of all the above.

    [[nodiscard]] std::uint64_t body_end() const { return body_offset + state_size + lines_size; }
    [[nodiscard]] std::uint64_t sum() const;
  };

  [[nodiscard]] Failure damaged() const;
  [[nodiscard]] Result<Header> read_header(std::uint64_t slot) const;
  [[nodiscard]] Result<> write_header(Header header);
  /// False if the body is not whole.
  [[nodiscard]] Result<bool> take_entry(const Header& header);
  /// Whether the entry has no lines, and nothing lies before it.
  [[nodiscard]] bool is_bare() const;
  [[nodiscard]] Result<> ensure_file();

  std::filesystem::path log_;
  std::filesystem::path path_;
  std::optional<File> file_;
  Header header_;
  std::string state_;
};

/// Locks a log or its journal against every other sink.
[[nodiscard]] Result<> lock(const File& file, const std::filesystem::path& log);

}  // namespace leafcutter::jsonl
