#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "engine/outlet.h"
#include "engine/sink_planner.h"
#include "engine/survey.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Else a mistake in `where` would have every document parked.
[[nodiscard]] Result<> check_stages(const Wiring& wiring, const Survey& found,
                                    const Binding& binding);

/// Starts one sink: decides what it needs, saves that, raises the epoch and claims its targets. It
/// changes nothing unless every check passes.
class SinkStarter {
 public:
  /// `found` serves only if the sink answers at once; otherwise the source is surveyed anew.
  /// `history_lost_at`: the oplog is known not to reach back to this time.
  SinkStarter(const Wiring& wiring, std::size_t index, Addresses& addresses,
              const Deployment& deployment, std::shared_ptr<const Survey> found,
              std::optional<ClusterTime> history_lost_at);

  /// Blocks. After a failure, the next call goes on where this one stopped. Gives nothing if it was
  /// cancelled.
  [[nodiscard]] Result<std::optional<SinkStart>> advance();
  /// From any thread.
  void cancel() { is_cancelled_ = true; }

 private:
  using Task = std::function<Result<>()>;

  [[nodiscard]] Result<> connect();
  [[nodiscard]] Result<> plan(const Namespace& name);
  [[nodiscard]] Result<> take_over();

  const Wiring& wiring_;
  std::size_t index_;
  const SinkConfig& settings_;
  Addresses& addresses_;
  std::optional<ClusterTime> history_lost_at_;
  Owner owner_;
  std::shared_ptr<const Survey> found_;
  std::unique_ptr<Sink> sink_;
  SinkSurvey held_;
  std::optional<SinkPlanner> planner_;
  SinkStart start_;
  std::uint64_t epoch_ = 0;
  std::deque<Task> tasks_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace leafcutter
