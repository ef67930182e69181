#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "clients/descriptor.h"

namespace leafcutter {

/// A lock on one name among the many that share a lock file. The kernel releases it when this is
/// destroyed or the process dies. Two objects exclude each other also within one process.
class NameLock {
 public:
  NameLock(std::filesystem::path file, std::string_view name);

  [[nodiscard]] Result<bool> try_lock();
  /// Takes no lock, and creates no file.
  [[nodiscard]] Result<bool> is_held_by_another() const;

 private:
  [[nodiscard]] struct flock region() const;
  [[nodiscard]] Failure failure() const;

  std::filesystem::path file_;
  off_t offset_;
  std::optional<Descriptor> held_;
};

}  // namespace leafcutter
