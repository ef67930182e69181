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
  /// `first_position` is set on a first run that is not to copy.
  SinkPlanner(const Config& config, const Survey& found, std::size_t sink,
              const std::optional<Position>& first_position, bool has_lost_history);

  /// The collections to decide on.
  [[nodiscard]] std::set<Namespace> names() const;
  [[nodiscard]] Result<BindingRef> bind(const Namespace& name) const;
  [[nodiscard]] Result<> decide(const BindingRef& binding, const TargetState& target);

  /// The checkpoint still bears the epoch of the last run.
  [[nodiscard]] SinkStart finish() && { return std::move(start_); }

 private:
  [[nodiscard]] const CollectionState* recorded(const Namespace& name) const;
  [[nodiscard]] std::optional<std::string> reason_to_resync(const Binding& binding,
                                                            const TargetState& target) const;

  const Config& config_;
  const Survey& found_;
  std::size_t sink_;
  const SinkConfig& settings_;
  const std::optional<Checkpoint>& saved_;
  bool skips_copy_;
  std::optional<std::string> reason_to_start_over_;
  SinkStart start_;
};

}  // namespace leafcutter
