#include "clients/file.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>

namespace leafcutter {
namespace {

Failure failure(std::string_view action, std::string_view name, int code = errno) {
  const std::string reason = std::generic_category().message(code);
  Error error{.message = fmt::format("cannot {} {}: {}", action, name, reason), .code = code};
  if (code == ENOSPC || code == EDQUOT) {
    error.remedy = Remedy::retry;
    error.hint = "make room on its disk";
  } else if (code == EMFILE || code == ENFILE || code == ENOMEM || code == EINTR) {
    error.remedy = Remedy::retry;
  } else if (code == EACCES || code == EPERM || code == EROFS) {
    error.hint = "let this user read and write the file and its folder";
  }
  return Failure(std::move(error));
}

Result<> sync_folder(const std::filesystem::path& path) {
  const Descriptor folder(path, O_RDONLY | O_DIRECTORY);
  // Some file systems cannot sync a folder, and say so with EINVAL.
  if (folder && (::fsync(folder.number()) == 0 || errno == EINVAL)) return {};
  return failure("sync the folder", path.native());
}

Result<> make_folder(const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) == 0 || folder_of(path) == path) return {};
  LC_TRY(make_folder(folder_of(path)));
  if (::mkdir(path.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) {
    return failure("create the folder", path.native());
  }
  return sync_folder(folder_of(path));
}

}  // namespace

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

Result<File> File::open(const std::filesystem::path& path, int flags) {
  Descriptor descriptor(path, flags | O_NOCTTY);
  if (!descriptor) return failure("open", path.native());
  return File(std::move(descriptor), path.string());
}

Result<File> File::create(const std::filesystem::path& path, int flags) {
  LC_TRY(make_folder(folder_of(path)));
  LC_ASSIGN(File file, open(path, flags | O_RDWR | O_CREAT));
  LC_TRY(sync_folder(folder_of(path)));
  return file;
}

Result<File> File::standard_output() {
  constexpr std::string_view name = "standard output";
  // If the process began without one, the number now belongs to some file of its own.
  if (::fcntl(STDOUT_FILENO, F_GETFD) != 0) return failure("write", name, EBADF);
  Descriptor descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!descriptor) return failure("write", name);
  return File(std::move(descriptor), std::string(name));
}

Result<File::Status> File::status() const {
  Status found{};
  if (::fstat(descriptor_.number(), &found) != 0) return failure("examine", name_);
  return found;
}

Result<std::uint64_t> File::size() const {
  LC_ASSIGN(const Status found, status());
  return found.st_size;
}

bool File::is_at(const std::filesystem::path& path) const {
  const Result<Status> own = status();
  Status named{};
  return own && ::stat(path.c_str(), &named) == 0 && named.st_dev == own->st_dev &&
         named.st_ino == own->st_ino;
}

Result<File> File::reopen(int flags) const {
  const std::filesystem::path link = fmt::format("/proc/self/fd/{}", descriptor_.number());
  Descriptor descriptor(link, flags);
  if (!descriptor) return failure("open", name_);
  return File(std::move(descriptor), name_);
}

Result<bool> File::try_lock() const {
  if (::flock(descriptor_.number(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return failure("lock", name_);
}

Result<std::string> File::read_at(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        ::pread(descriptor_.number(), &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (count < 0) return failure("read", name_);
    if (count == 0) return bytes.substr(0, done);
    done += count;
  }
  return bytes;
}

Result<> File::write_at(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor_.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) return failure("write", name_);
    bytes.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<std::size_t> File::write_some(std::string_view bytes) const {
  while (true) {
    const ssize_t count = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (count > 0) return count;
    if (count < 0 && errno != EAGAIN && errno != EINTR) return failure("write", name_);
    pollfd writable{.fd = descriptor_.number(), .events = POLLOUT};
    ::poll(&writable, 1, -1);
  }
}

Result<> File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    LC_ASSIGN(const std::size_t count, write_some(bytes));
    bytes.remove_prefix(count);
  }
  return {};
}

Result<> File::sync() const {
  if (::fdatasync(descriptor_.number()) != 0) return failure("sync", name_);
  return {};
}

Result<> File::truncate(std::uint64_t size) const {
  if (::ftruncate(descriptor_.number(), static_cast<off_t>(size)) == 0) return {};
  return failure("truncate", name_);
}

std::size_t File::wait_for_room_in_pipe(std::size_t wanted) const {
  constexpr long shortest_pause_ns = 20'000;
  constexpr long longest_pause_ns = 50'000'000;
  // Beyond PIPE_BUF only an empty pipe is sure to have room, and no event tells of that.
  for (timespec pause{.tv_nsec = shortest_pause_ns};;
       pause.tv_nsec = std::min(2 * pause.tv_nsec, longest_pause_ns)) {
    int unread = 0;
    if (::ioctl(descriptor_.number(), FIONREAD, &unread) != 0) return PIPE_BUF;
    if (unread == 0) return std::max(PIPE_BUF, ::fcntl(descriptor_.number(), F_GETPIPE_SZ));
    pollfd broken{.fd = descriptor_.number()};
    if (wanted <= PIPE_BUF || ::ppoll(&broken, 1, &pause, nullptr) > 0) return PIPE_BUF;
  }
}

}  // namespace leafcutter
