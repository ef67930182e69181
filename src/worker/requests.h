#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "config/config.h"
#include "ports/store.h"

namespace leafcutter::worker {

/// When resyncs of one sink were last asked for. They stay in the store, since each part must be
/// resynced once, by whichever worker has it.
class Requests {
 public:
  [[nodiscard]] static Result<Requests> load(Store& store, const SinkConfig& sink);
  /// Without a collection: all.
  [[nodiscard]] static Result<> add(Store& store, const SinkConfig& sink,
                                    const std::optional<Namespace>& collection, WallTime now);

  /// Rises with each request that covers the collection. 0 if there was none.
  [[nodiscard]] std::int64_t latest_for(const Namespace& collection) const;

 private:
  std::map<std::string, std::int64_t> times_;
};

}  // namespace leafcutter::worker
