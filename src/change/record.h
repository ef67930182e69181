#pragma once

#include <string>
#include <vector>

namespace leafcutter {

/// A part of a checkpoint, as stores keep it. Both members are arbitrary bytes, possibly none.
struct Record {
  std::string key;
  std::string value;

  bool operator==(const Record&) const = default;
};

/// The records that have changed, to be saved all or not at all.
struct CheckpointUpdate {
  std::vector<Record> records;
  bool replaces_all = false;  ///< Records that are not listed are removed.
};

}  // namespace leafcutter
