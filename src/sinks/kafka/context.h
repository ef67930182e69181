#pragma once

#include <cstdint>
#include <string>

#include "clients/kafka_admin.h"
#include "config/config.h"
#include "ports/sink.h"

namespace leafcutter::kafka {

/// What the parts of one Kafka sink have in common, and the names that follow from it.
struct Context {
  const SinkConfig& sink;
  const KafkaSinkConfig& own;
  const Client& reader;  ///< For tables and admin calls.
  Owner owner;

  [[nodiscard]] bool is_worker() const { return owner.book == workers_scheme; }
  [[nodiscard]] std::string checkpoint_topic() const;
  [[nodiscard]] std::string resync_topic() const;
  /// Whoever takes it fences that holder. A worker has one for each epoch, so that fencing the
  /// parts that it has lost does not hit those that it has now.
  [[nodiscard]] std::string transactional_id(const std::string& holder, std::uint64_t epoch,
                                             bool of_worker) const;

  /// Creates a compacted topic of ours, unless it exists.
  [[nodiscard]] Result<Description> ensure_table(const std::string& name) const;
  /// The error that makes the sink start over.
  [[nodiscard]] static Failure start_over(std::string why);
  [[nodiscard]] Failure superseded() const;
};

}  // namespace leafcutter::kafka
