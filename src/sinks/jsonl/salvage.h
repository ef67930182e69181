#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "sinks/jsonl/place.h"

namespace leafcutter::jsonl {

/// An append that was begun, and may have got anywhere.
struct Interrupted {
  Place place;
  std::string_view lines;
};

/// Whether the append has put something at the very start of the file.
[[nodiscard]] Result<bool> begins_with(const File& file, const Interrupted& append);

/// Finds what the append has written: in `held` (which may be null), in the log, or in a file
/// beside the log that a rotation has made of it. Completes a torn line there, and syncs. Gives how
/// many bytes of the lines need not be written again, or nothing if no file can tell.
[[nodiscard]] Result<std::optional<std::size_t>> salvage(const Interrupted& append,
                                                         const std::filesystem::path& log,
                                                         const File* held);

}  // namespace leafcutter::jsonl
