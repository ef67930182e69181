#pragma once

#include <filesystem>

#include "clients/descriptor.h"

namespace leafcutter::sqlite {

/// A place in the queue of the sinks that write one file, in any process. SQLite's own lock goes to
/// whoever asks just when it is free, so a busy writer would keep the others out for ever.
///
/// The place is a lock on one byte of the file's folder, at an offset that tells the time of
/// arrival, so it leaves nothing behind. It gives only fairness: where the file system has no such
/// locks, there is no queue.
class Turn {
 public:
  /// Waits for those who came earlier, but not for one that seems frozen.
  explicit Turn(const std::filesystem::path& file);

 private:
  Descriptor folder_;
};

}  // namespace leafcutter::sqlite
