#pragma once

#include <set>
#include <string>
#include <vector>

#include "change/record.h"
#include "clients/kafka_producer.h"
#include "clients/kafka_table.h"
#include "sinks/kafka/context.h"

namespace leafcutter::kafka {

/// The checkpoint, in a compacted topic of its own: another's open transaction would keep it from
/// being read. Used by one thread at a time.
class Book {
 public:
  explicit Book(const Context& context) : table_(context.reader, context.checkpoint_topic()) {}

  /// What is committed so far. A transaction that is open may yet add to it.
  [[nodiscard]] Result<std::vector<Record>> load();
  /// Makes the sink start over if those writers, which are fenced, have committed since load().
  [[nodiscard]] Result<> check_unmoved_by(const std::set<std::string>& writers);
  /// Adds the update to the transaction of `producer`, whose id is `writer`.
  [[nodiscard]] Result<> send(const CheckpointUpdate& update, Producer& producer,
                              const std::string& writer);

 private:
  Table table_;
  Table::Rows loaded_;
  std::set<std::string> keys_;  ///< All that the topic may hold.
  rd_kafka_topic_t* handle_ = nullptr;
};

}  // namespace leafcutter::kafka
