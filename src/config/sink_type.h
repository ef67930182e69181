#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "config/values.h"

namespace leafcutter::config {

/// All that the file's reader knows of one type of sink.
struct SinkType {
  std::string_view name;
  Words keys;  ///< Besides those of every sink and, if it is a log, those of every log.
  bool is_log = false;
  /// Sets `sink.type`, and defaults such as `target` that the keys of every sink then override.
  Result<> (*read)(const Node& node, const std::string& place, SinkConfig& sink) = nullptr;
  /// Gives a filled-in target its final spelling. Says what to do if the sink may not write it, and
  /// else nothing. Null for a sink without targets.
  std::string_view (*settle_target)(const SinkConfig& sink, std::string& target) = nullptr;
  /// Equal for two sinks of this type if the file alone shows that they would write one place. It
  /// is never shown.
  std::string (*place_of)(const SinkConfig& sink, const std::string& target) = nullptr;
};

[[nodiscard]] SinkType mongodb_type();
[[nodiscard]] SinkType sqlite_type();
[[nodiscard]] SinkType elasticsearch_type();
[[nodiscard]] SinkType redis_type();
[[nodiscard]] SinkType jsonl_type();
[[nodiscard]] SinkType webhook_type();
[[nodiscard]] SinkType kafka_type();
[[nodiscard]] SinkType bigquery_type();

/// In the order of SinkTypeConfig.
[[nodiscard]] const std::vector<SinkType>& sink_types();

[[nodiscard]] inline const SinkType& type_of(const SinkConfig& sink) {
  return sink_types()[sink.type.index()];
}

}  // namespace leafcutter::config
