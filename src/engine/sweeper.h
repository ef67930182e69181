#pragma once

#include <map>
#include <optional>
#include <string>

#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/sequencer.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Pages through one sink's keys, and refreshes each that the source lacks.
class Sweeper {
 public:
  Sweeper(const Wiring& wiring, Outlet& outlet);

  void pump();
  void stop() { is_stopped_ = true; }
  [[nodiscard]] bool is_busy() const { return sweeping_.is_busy(); }

 private:
  struct Sweep {
    BindingRef binding;
    std::uint64_t generation;
    std::string from;
    std::shared_ptr<const FieldRules> redaction;
  };

  [[nodiscard]] bool is_current() const;
  void begin_next();
  void admit_page(KeyPage strays);

  const Wiring& wiring_;
  Outlet& outlet_;
  Activity sweeping_;
  std::optional<Sweep> sweep_;
  std::map<Namespace, std::uint64_t> begun_;  ///< The generation.
  std::uint64_t seen_triggers_ = 0;
  std::uint64_t awaited_step_ = 0;
  Instant paused_until_;
  bool is_stopped_ = false;
};

/// The next keys of a target that the source lacks under the route's stages.
[[nodiscard]] Result<KeyPage> find_strays(Source& source, TargetReader& target,
                                          const Binding& binding, ClusterTime not_before,
                                          const std::string& from);

}  // namespace leafcutter
