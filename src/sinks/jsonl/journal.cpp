#include "sinks/jsonl/journal.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <tuple>

namespace leafcutter::jsonl {
namespace {

constexpr std::array<char, 16> magic{"leafcutter-log\n"};
constexpr std::uint64_t format_version = 1;
// Nothing shares a page, so a write that the power cuts short harms only what it was to replace.
constexpr std::uint64_t page = 4096;
constexpr std::uint64_t first_body = 2 * page;

std::uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Failure in_use(const std::filesystem::path& log) {
  return halt("another process or sink is writing " + log.string(),
              "stop it, or give each sink, partition and worker a path of its own");
}

}  // namespace

std::filesystem::path journal_path(const std::filesystem::path& log) {
  return log.parent_path() / ("." + log.filename().string() + ".leafcutter");
}

Result<> lock(const File& file, const std::filesystem::path& log) {
  LC_ASSIGN(const bool is_ours, file.try_lock());
  if (!is_ours) return in_use(log);
  return {};
}

std::uint64_t Journal::Header::sum() const { return XXH3_64bits(this, offsetof(Header, checksum)); }

Failure Journal::damaged() const {
  return halt(path_.string() + " is damaged",
              "delete it and set adopt: true, which goes on from the state's checkpoint and may "
              "repeat some lines");
}

Result<Journal::Header> Journal::read_header(std::uint64_t slot) const {
  LC_ASSIGN(std::string bytes, file_->read_at(slot * page, sizeof(Header)));
  Header header;
  if (bytes.find_first_not_of('\0') == std::string::npos) return header;
  bytes.resize(sizeof header);
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic == magic && header.format > format_version) {
    return halt(fmt::format("{} has format {}, and this Leafcutter knows only {}", path_.string(),
                            header.format, format_version),
                "run the newer version that wrote it");
  }
  if (header.checksum != header.sum()) return damaged();
  return header;
}

Result<> Journal::write_header(Header header) {
  header.checksum = header.sum();
  return file_->write_at(header.sequence % 2 * page,
                         {reinterpret_cast<const char*>(&header), sizeof header});
}

Result<bool> Journal::take_entry(const Header& header) {
  header_ = header;
  LC_ASSIGN(state_, file_->read_at(header.body_offset, header.state_size));
  if (header.sequence == 0) return true;
  LC_ASSIGN(const std::string lines, unfinished_lines());
  return checksum_of(state_) == header.state_checksum &&
         (is_finished() || checksum_of(lines) == header.lines_checksum);
}

Result<> Journal::load() {
  *this = Journal(log_);
  Result<File> opened = File::open(path_, O_RDWR);
  if (!opened && opened.error().code == ENOENT) return {};
  LC_ASSIGN(file_, std::move(opened));
  LC_TRY(lock(*file_, log_));
  // A process may have been killed between writing an entry and syncing it.
  LC_TRY(file_->sync());
  LC_ASSIGN(Header newer, read_header(0));
  LC_ASSIGN(Header older, read_header(1));
  if (newer.sequence < older.sequence) std::swap(newer, older);
  LC_ASSIGN(bool is_whole, take_entry(newer));
  // A commit that was cut short, of which the log has seen nothing.
  if (!is_whole && newer.finished == 0 && older.sequence + 1 == newer.sequence) {
    LC_ASSIGN(is_whole, take_entry(older));
  }
  if (!is_whole) return damaged();
  return {};
}

Result<std::string> Journal::unfinished_lines() const {
  if (is_finished()) return {};
  return file_->read_at(header_.body_offset + header_.state_size, header_.lines_size);
}

bool Journal::is_bare() const {
  return header_.lines_size == 0 && header_.body_offset == first_body;
}

Result<> Journal::ensure_file() {
  if (file_ && file_->is_at(path_)) return {};
  LC_ASSIGN(File created, File::create(path_));
  LC_TRY(lock(created, log_));
  LC_ASSIGN(const std::uint64_t size, created.size());
  if (size > 0) return in_use(log_);
  file_ = std::move(created);
  header_ = {.place = header_.place};
  return {};
}

Result<> Journal::commit(std::string state, const Place& place, std::string_view lines) {
  LC_TRY(ensure_file());
  Header next{.magic = magic,
              .format = format_version,
              .sequence = header_.sequence + 1,
              .body_offset = first_body,
              .state_size = state.size(),
              .lines_size = lines.size(),
              .state_checksum = checksum_of(state),
              .lines_checksum = checksum_of(lines),
              .place = place};
  if (header_.sequence > 0 && next.body_end() > header_.body_offset) {
    next.body_offset = (header_.body_end() + page - 1) / page * page;
  }
  LC_TRY(file_->write_at(next.body_offset, state));
  LC_TRY(file_->write_at(next.body_offset + state.size(), lines));
  LC_TRY(write_header(next));
  LC_TRY(file_->sync());
  header_ = next;
  state_ = std::move(state);
  // Else the lines of earlier entries would outlive a log that is deleted.
  if (is_bare()) std::ignore = file_->truncate(header_.body_end());
  return {};
}

Result<> Journal::finish(const Place& end) {
  Header finished = header_;
  finished.finished = 1;
  finished.place = end;
  LC_TRY(write_header(finished));
  header_ = finished;
  return {};
}

Result<> Journal::tidy() {
  if (header_.sequence == 0 || !is_finished() || !file_->is_at(path_)) return {};
  while (!is_bare()) LC_TRY(commit(state_, header_.place, {}));
  return {};
}

}  // namespace leafcutter::jsonl
