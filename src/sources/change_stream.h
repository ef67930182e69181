#pragma once

#include <memory>

#include "clients/mongo.h"
#include "config/config.h"
#include "ports/source.h"
#include "sources/member_choice.h"
#include "sources/stream_scope.h"

namespace leafcutter {

/// What a stream shares with the source that opened it, and which outlives it.
struct StreamOrigin {
  const SourceConfig& settings;
  const mongo::Pool& pool;
  MemberChoice& members;
  const StreamScope& scope;
  const PartitionFilter& partition;
  std::size_t reply_bytes = 0;  ///< The most that the engine aims at.
  bool is_sharded = false;
  bool feeds_logs = false;
};

[[nodiscard]] std::unique_ptr<ChangeStream> open_change_stream(const StreamOrigin& origin,
                                                               ClusterTime time);

}  // namespace leafcutter
