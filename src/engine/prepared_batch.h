#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "engine/sink_queue.h"
#include "ports/sink.h"

namespace leafcutter {

/// Entries after the rules, in bytes of their own. So a write that hangs keeps none of the source's
/// replies alive, which other sinks would be charged for.
struct PreparedBatch {
  std::vector<Entry> entries;  ///< Only their keys, flags and redactions may be used.
  std::vector<Write> writes;
  std::vector<std::size_t> entry_of;  ///< For each write.
  std::vector<Reject> refused;        ///< Entries that never reach the sink.

  std::string documents;
  std::string ids;
  std::vector<BindingRef> bindings;
  std::deque<FieldRules> redactions;
};

[[nodiscard]] Result<std::unique_ptr<const PreparedBatch>> prepare(const SinkConfig& sink,
                                                                   std::span<const Entry> entries,
                                                                   std::uint64_t epoch);

}  // namespace leafcutter
