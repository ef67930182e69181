#pragma once

#include <optional>
#include <string>

#include "bson/builder.h"
#include "ports/source.h"

namespace leafcutter {

/// Makes events of a stream's replies: joins those that the server has split, leaves out those that
/// come again after a reopening, and gives each a token that holds nothing of its key.
class EventAssembler {
 public:
  explicit EventAssembler(ClusterTime start) : read_through_{start} {}

  /// Adds to `batch` the events that `raw_events` complete, and sets its end. `time` is the one
  /// that the server says it has reached.
  void unpack(bson::Document raw_events, ClusterTime time, EventBatch& batch);

  /// Part of an event has come, so the server's token would resume in the middle of it.
  [[nodiscard]] bool is_within_event() const { return fragments_.has_value(); }
  void drop_fragments() { fragments_.reset(); }
  /// No event before this time is still to come.
  [[nodiscard]] ClusterTime time() const { return read_through_.time; }

 private:
  /// Nothing until the last fragment.
  [[nodiscard]] std::optional<bson::Document> join(bson::Document fragment, bool is_last,
                                                   Buffers& buffers);
  void append_token(std::string_view resume_token, std::string& tokens);

  Position read_through_;  ///< With the server's token.
  Position end_;           ///< With ours.
  std::string stem_;
  std::uint32_t with_this_stem_ = 0;
  std::optional<bson::Builder> fragments_;
};

}  // namespace leafcutter
