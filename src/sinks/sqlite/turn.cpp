#include "sinks/sqlite/turn.h"

#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

namespace leafcutter::sqlite {
namespace {

using namespace std::chrono_literals;
using Tick = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;

constexpr Tick patience = 10s;
// An offset has 63 bits: the time, and above it a hash that keeps the folder's files apart.
constexpr int time_bits = 46;
constexpr int name_bits = 16;

Tick now() { return std::chrono::floor<Tick>(std::chrono::steady_clock::now().time_since_epoch()); }

struct flock range(short type, std::int64_t start, std::int64_t length) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

}  // namespace

Turn::Turn(const std::filesystem::path& file)
    : folder_(file.parent_path(), O_RDONLY | O_DIRECTORY) {
  const std::string name = file.filename();
  const auto base = static_cast<std::int64_t>(XXH3_64bits(name.data(), name.size()) >>
                                              (64 - name_bits) << time_bits);
  const Tick arrival = now();
  struct flock own = range(F_RDLCK, base + arrival.count(), 1);
  if (::fcntl(folder_.number(), F_OFD_SETLK, &own) != 0) return;
  while (true) {
    const Tick oldest = std::max(now() - patience, Tick());
    if (oldest >= arrival) return;
    struct flock earlier = range(F_WRLCK, base + oldest.count(), (arrival - oldest).count());
    if (::fcntl(folder_.number(), F_OFD_GETLK, &earlier) != 0 || earlier.l_type == F_UNLCK) return;
    std::this_thread::sleep_for(500us);
  }
}

}  // namespace leafcutter::sqlite
