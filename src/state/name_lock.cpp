#include "state/name_lock.h"

#include <xxhash.h>

#include <cerrno>
#include <system_error>

namespace leafcutter {

// Each name locks one byte, far beyond the end of the file, which stays empty.
NameLock::NameLock(std::filesystem::path file, std::string_view name)
    : file_(std::move(file)),
      offset_(static_cast<off_t>(XXH3_64bits(name.data(), name.size()) >> 2)) {}

struct flock NameLock::region() const {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset_, .l_len = 1};
}

Failure NameLock::failure() const {
  const std::string reason = std::generic_category().message(errno);
  return halt("cannot lock " + file_.string() + ": " + reason,
              "keep the state on a local disk, in a folder that this user may write");
}

Result<bool> NameLock::try_lock() {
  if (held_) return true;
  Descriptor file(file_, O_RDWR | O_CREAT);
  if (!file) return failure();
  if (struct flock wanted = region(); ::fcntl(file.number(), F_OFD_SETLK, &wanted) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    return failure();
  }
  held_.emplace(std::move(file));
  return true;
}

Result<bool> NameLock::is_held_by_another() const {
  if (held_) return false;
  const Descriptor file(file_, O_RDONLY);
  if (!file && errno == ENOENT) return false;
  struct flock found = region();
  if (!file || ::fcntl(file.number(), F_OFD_GETLK, &found) != 0) return failure();
  return found.l_type != F_UNLCK;
}

}  // namespace leafcutter
