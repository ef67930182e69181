#pragma once

#include <optional>
#include <set>
#include <string>

#include "engine/outlet.h"
#include "engine/survey.h"

namespace leafcutter {

/// Decides, at start-up, where one sink goes on and which of its collections need a copy or a
/// resync.
class SinkPlanner {
 public:
  /// `history_lost_at`: the oplog is known not to reach back to this time.
  SinkPlanner(const Config& config, const Survey& found, const SinkSurvey& held, std::size_t sink,
              std::optional<ClusterTime> history_lost_at);

  /// The collections to decide on.
  [[nodiscard]] std::set<Namespace> names() const;
  [[nodiscard]] Result<BindingRef> bind(const Namespace& name) const;
  [[nodiscard]] Result<> decide(const BindingRef& binding, TargetState target);

  /// The checkpoint still bears the epoch of the last run.
  [[nodiscard]] SinkStart finish() && { return std::move(start_); }

 private:
  void plan_recall(bool resumes);
  [[nodiscard]] const CollectionState* recorded(const Namespace& name) const;
  [[nodiscard]] std::optional<std::string> reason_to_resync(const Binding& binding,
                                                            const TargetState& target) const;

  const Config& config_;
  const Survey& found_;
  const SinkSurvey& held_;
  std::size_t sink_;
  const SinkConfig& settings_;
  const std::optional<Checkpoint>& saved_;
  bool skips_copy_ = false;
  std::optional<std::string> reason_to_start_over_;
  SinkStart start_;
};

}  // namespace leafcutter
