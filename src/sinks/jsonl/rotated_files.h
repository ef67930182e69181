#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "clients/file.h"

/// What a rotation makes of a log, as far as it stays in the log's folder.
namespace leafcutter::jsonl {

/// The file that has this inode, and then those named after the log, from the newest on. Never a
/// log with a journal, since another sink's may hold the very same lines.
[[nodiscard]] std::vector<std::filesystem::path> rotated_files(const std::filesystem::path& log,
                                                               std::uint64_t inode);

/// Fails, to be retried, while a copy of `file` is fresh. Under `copytruncate` a truncation
/// follows, and destroys whatever the copy has missed.
[[nodiscard]] Result<> check_not_being_copied(const File& file, const std::filesystem::path& log);

}  // namespace leafcutter::jsonl
