// While the file $DISK_IS_FULL exists, writes to paths that contain $DISK_HOLDS find no space.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int finds_no_space(int descriptor) {
  char link[64];
  char path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (access(getenv("DISK_IS_FULL"), F_OK) != 0 || readlink(link, path, sizeof path - 1) < 0 ||
      !strstr(path, getenv("DISK_HOLDS"))) {
    return 0;
  }
  errno = ENOSPC;
  return 1;
}

// SQLite uses one of these three, depending on how it was built.
ssize_t write(int descriptor, const void* bytes, size_t size) {
  __typeof__(write)* real = dlsym(RTLD_NEXT, "write");
  return finds_no_space(descriptor) ? -1 : real(descriptor, bytes, size);
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off64_t offset) {
  __typeof__(pwrite64)* real = dlsym(RTLD_NEXT, "pwrite64");
  return finds_no_space(descriptor) ? -1 : real(descriptor, bytes, size, offset);
}

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  return pwrite64(descriptor, bytes, size, offset);
}
