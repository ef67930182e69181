#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/kafka_producer.h"
#include "formats/record.h"
#include "sinks/kafka/keeper.h"

namespace leafcutter::kafka {

/// Turns messages into records, and sends each to its topic and partition. Used by one thread at a
/// time.
class Sender {
 public:
  Sender(const Context& context, Keeper& keeper, Producer& producer)
      : context_(context), keeper_(keeper), producer_(producer), records_(context.sink.log) {}

  /// Sends the writes from `next` on, which it advances, except those that it adds to `rejects`.
  /// After an error it can go on from there, unless the producer is broken.
  [[nodiscard]] Result<> send(std::span<const Write> writes, std::size_t& next,
                              std::vector<Reject>& rejects);
  /// Looks at each topic in use again, and fails as Keeper::review does. Says whether the limit on
  /// the records of one has changed.
  [[nodiscard]] Result<bool> review();

 private:
  struct Outlet {
    Target target;
    rd_kafka_topic_t* handle = nullptr;
    /// By partition, and only if the topic takes less than the producer would put into a batch.
    std::vector<std::size_t> unflushed_bytes;
  };

  [[nodiscard]] Result<> update(Outlet& outlet, Target target);
  [[nodiscard]] Result<> open_outlets(std::span<const Write> writes);
  [[nodiscard]] Result<Outlet*> resync_outlet();
  [[nodiscard]] Result<> settle_habit(Outlet& outlet, bson::Value id);
  /// Gives the reason if it rejects the write.
  [[nodiscard]] Result<std::optional<Error>> send_one(const Write& write, Outlet& outlet);
  [[nodiscard]] Result<> send_record(const formats::TopicRecord& record, Outlet& outlet);
  [[nodiscard]] std::optional<Error> oversize(std::span<const formats::TopicRecord> records,
                                              const Outlet& outlet) const;

  const Context& context_;
  Keeper& keeper_;
  Producer& producer_;
  formats::RecordWriter records_;
  std::map<std::string, Outlet> outlets_;
  Outlet resyncs_;
  Instant reviewed_at_;
};

}  // namespace leafcutter::kafka
