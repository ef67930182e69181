#pragma once

#include <vector>

#include "config/config.h"
#include "engine/prepared_batch.h"
#include "ports/sink.h"
#include "ports/store.h"

namespace leafcutter {

/// One attempt at one batch, on a worker thread: the write, and the parking of what does
/// not fit. If it succeeds, every entry is durable in the sink or parked in the store.
struct BatchJob {
  const SinkConfig& settings;
  Writer& writer;
  Store& store;
  bool is_fenced = true;
  bool is_repeat = false;
  Stamp stamp;
  const CheckpointUpdate* checkpoint = nullptr;  ///< To commit in the sink, last of all.
  WallTime now;

  /// Gives the hashes of the keys that it parked.
  [[nodiscard]] Result<std::vector<std::uint64_t>> run(const PreparedBatch& batch) const;
};

}  // namespace leafcutter
