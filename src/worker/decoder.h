#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "worker/channel.h"

namespace leafcutter::worker {

/// Records as changes, with the bytes that those point into.
struct Decoded {
  /// One for each record. Its event's `time` is the offset behind the record, and for a log its
  /// `token` starts with the key of the part. What the sink is not to get has Action::skip.
  std::vector<Change> changes;

  std::string bodies;
  std::vector<bson::OwnedValue> ids;
  std::vector<Event> events;
  std::deque<std::string> tokens;
  std::deque<Occasion> refusals;

  [[nodiscard]] std::size_t bytes() const;
};

/// Turns one sink's records into changes. Used by one thread at a time.
class Decoder {
 public:
  Decoder(const SinkConfig& sink, const Channels& channels) : sink_(sink), channels_(channels) {}

  /// The records of a part must come in order, also from call to call.
  [[nodiscard]] std::unique_ptr<Decoded> decode(std::span<const Message> messages);

 private:
  /// A delete event counts only with its tombstone, which alone outlives compaction.
  struct AnnouncedDelete {
    bson::OwnedValue id;
    std::string event;
  };

  [[nodiscard]] Change read(const Channel& channel, const Message& message, Decoded& decoded);
  void judge(const Message& message, Change& change, Decoded& decoded) const;

  const SinkConfig& sink_;
  const Channels& channels_;
  std::map<Part, AnnouncedDelete> announced_;
};

}  // namespace leafcutter::worker
