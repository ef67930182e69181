#pragma once

#include <cstdint>

#include "clients/file.h"

namespace leafcutter::jsonl {

/// A point in a log, which can be recognised in a file that was renamed or copied.
struct Place {
  std::uint64_t inode = 0;
  std::uint64_t offset = 0;
  std::uint64_t preceding = 0;  ///< A hash of the last bytes before the offset.
};

[[nodiscard]] Result<Place> end_of(const File& file);

/// Every file has a place at offset 0.
[[nodiscard]] Result<bool> has_place(const File& file, const Place& place);

}  // namespace leafcutter::jsonl
