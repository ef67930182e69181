#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "engine/activity.h"
#include "engine/sink_runner.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Entered among the store's paused sinks once a paused sink has stopped writing. No sink can have
/// such a name.
[[nodiscard]] inline std::string pause_receipt(const std::string& sink) {
  return sink + "/stopped";
}

/// Finds what operators ask for through the state store: pauses, and resyncs. A request for a
/// resync is removed only once the checkpoint that holds its work is saved.
class RequestWatcher {
 public:
  RequestWatcher(const Wiring& wiring, SinkRunners& runners, std::set<std::string> paused,
                 const GiveUp& give_up);

  void pump();
  [[nodiscard]] bool is_paused(const SinkConfig& sink) const { return paused_.contains(sink.name); }
  /// It has looked, and each request for a sink that is running is begun and removed.
  [[nodiscard]] bool is_up_to_date() const;

 private:
  struct Request {
    ResyncRequest wish;
    const SinkRunner* runner = nullptr;  ///< Null if the file has no such sink.
    std::uint64_t begun_in_life = 0;
    std::uint64_t version = 0;
  };

  [[nodiscard]] static bool is_saved(const Request& request);
  static void begin(Request& request);
  void poll();

  const Wiring& wiring_;
  SinkRunners& runners_;
  Activity polling_;
  std::set<std::string> paused_;
  std::vector<Request> requests_;
  std::int64_t last_number_ = 0;
  Instant next_poll_;
  bool has_polled_ = false;
};

}  // namespace leafcutter
