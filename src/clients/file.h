#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"
#include "clients/descriptor.h"

namespace leafcutter {

/// An open file, pipe or device. Its errors name it and have errno as their code. A lack of space
/// or descriptors is to be retried, and the rest halts.
class File {
 public:
  using Status = struct stat;

  [[nodiscard]] static Result<File> open(const std::filesystem::path& path, int flags);
  /// For reading and writing. Makes it and its folders if they are missing, and its name durable.
  [[nodiscard]] static Result<File> create(const std::filesystem::path& path, int flags = 0);
  [[nodiscard]] static Result<File> standard_output();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Result<Status> status() const;
  [[nodiscard]] Result<std::uint64_t> size() const;
  /// False once it has been renamed, replaced or deleted.
  [[nodiscard]] bool is_at(const std::filesystem::path& path) const;
  /// The same file with other flags, whatever its name is by now.
  [[nodiscard]] Result<File> reopen(int flags) const;
  /// Held until this is destroyed. False if another File has it, in whichever process.
  [[nodiscard]] Result<bool> try_lock() const;

  /// Fewer bytes only where the file ends.
  [[nodiscard]] Result<std::string> read_at(std::uint64_t offset, std::size_t size) const;
  [[nodiscard]] Result<> write_at(std::uint64_t offset, std::string_view bytes) const;
  /// Writes at least one byte, and waits for room also if the descriptor is non-blocking.
  [[nodiscard]] Result<std::size_t> write_some(std::string_view bytes) const;
  [[nodiscard]] Result<> write(std::string_view bytes) const;
  [[nodiscard]] Result<> sync() const;
  [[nodiscard]] Result<> truncate(std::uint64_t size) const;

  /// How many bytes this pipe takes in one piece or not at all. Waits until that is `wanted`, or
  /// as close as the pipe can come.
  [[nodiscard]] std::size_t wait_for_room_in_pipe(std::size_t wanted) const;

 private:
  File(Descriptor descriptor, std::string name)
      : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

  Descriptor descriptor_;
  std::string name_;
};

/// Never empty.
[[nodiscard]] std::filesystem::path folder_of(const std::filesystem::path& path);

}  // namespace leafcutter
