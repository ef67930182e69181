#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ports/store.h"

namespace leafcutter::server_state {

inline constexpr std::int32_t format_version = 1;

struct SinkSummary {
  std::uint64_t digest = 0;  ///< The sum of the hashes of its checkpoint's records.
  ParkedCounts parked;
};

/// All of the state that is small, and enough about the rest to notice that some of it is missing.
struct Head {
  std::int64_t commits = 0;
  std::int64_t holder_commits = 0;  ///< Those made with the lease.
  std::int64_t parking_edits = 0;
  std::int64_t entries = 0;      ///< Besides the head.
  std::int64_t last_number = 0;  ///< Of a parked key or a request.
  std::uint64_t epoch = 0;

  std::string holder;  ///< Stays after the lease expires, until it is released or taken over.
  WallTime expires;

  std::vector<ResyncRequest> requests;
  std::set<std::string> paused;
  std::map<std::string, SinkSummary> sinks;

  [[nodiscard]] SinkSummary summary(const std::string& sink) const {
    const auto found = sinks.find(sink);
    return found == sinks.end() ? SinkSummary() : found->second;
  }
};

[[nodiscard]] std::string encode_head(const Head& head);
/// 0 if the bytes do not say.
[[nodiscard]] std::int64_t format_of(std::string_view bytes);
/// Nothing if it is damaged.
[[nodiscard]] std::optional<Head> decode_head(std::string_view bytes);

[[nodiscard]] std::uint64_t entry_hash(std::string_view key, std::string_view value);

}  // namespace leafcutter::server_state
