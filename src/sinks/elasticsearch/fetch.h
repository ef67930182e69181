#pragma once

#include <memory>
#include <span>

#include "base/budget.h"
#include "sinks/elasticsearch/claims.h"

namespace leafcutter::search {

struct Fetched {
  std::unique_ptr<std::string> reply;  ///< Keeps the views alive.
  /// For the first so many of the ids that were asked for, and at least one.
  std::vector<std::optional<std::string_view>> sources;
};

/// Gets stored texts by `_mget`, which sees every write at once, in replies of a bounded size.
/// Any thread may call it.
class Fetcher {
 public:
  explicit Fetcher(Cluster& cluster) : cluster_(cluster) {}

  /// Fails with Cause::target_gone if the index is not there.
  [[nodiscard]] Result<Fetched> fetch(const Entrance& from, std::span<const bson::Value> ids);

 private:
  Cluster& cluster_;
  std::mutex mutex_;
  ReplySizer sizer_{2 * mebibyte};
};

}  // namespace leafcutter::search
