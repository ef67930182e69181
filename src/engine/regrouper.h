#pragma once

#include <vector>

#include "engine/convoy.h"
#include "engine/feed.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Decides which sink must leave its convoy so that the others stay current, and joins convoys
/// again once they are in step.
class Regrouper {
 public:
  /// In a run that ends when all are done, a sink that is merely slow costs the others nothing, and
  /// to read for it alone would cost the source.
  Regrouper(const Wiring& wiring, Convoys& convoys, const Feed& feed, bool waits_for_the_slow);

  /// Gives the outlets that are to leave.
  [[nodiscard]] std::vector<const Outlet*> pump();

 private:
  struct Record {
    Duration held_back{};  ///< How long some of it has lately had to wait for the rest.
    Instant in_step_since;
  };

  [[nodiscard]] bool is_stuck(const Outlet& outlet) const;
  [[nodiscard]] const Outlet* find_hindrance(const Convoy& convoy, Record& record,
                                             Duration elapsed) const;
  [[nodiscard]] bool is_settled(std::size_t convoy) const;
  void join_one_pair();

  const Wiring& wiring_;
  Convoys& convoys_;
  const Feed& feed_;
  bool waits_for_the_slow_;
  std::vector<Record> records_;
  Instant last_pump_;
};

}  // namespace leafcutter
