#include "sinks/jsonl/place.h"

#include <xxhash.h>

#include <algorithm>

namespace leafcutter::jsonl {
namespace {

Result<std::uint64_t> hash_before(const File& file, std::uint64_t offset) {
  constexpr std::uint64_t most_bytes = 4096;
  const std::uint64_t size = std::min(offset, most_bytes);
  LC_ASSIGN(const std::string bytes, file.read_at(offset - size, size));
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace

Result<Place> end_of(const File& file) {
  LC_ASSIGN(const File::Status status, file.status());
  Place place{.inode = status.st_ino, .offset = static_cast<std::uint64_t>(status.st_size)};
  LC_ASSIGN(place.preceding, hash_before(file, place.offset));
  return place;
}

Result<bool> has_place(const File& file, const Place& place) {
  LC_ASSIGN(const std::uint64_t found, hash_before(file, place.offset));
  return place.offset == 0 || found == place.preceding;
}

}  // namespace leafcutter::jsonl
