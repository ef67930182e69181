#pragma once

#include "engine/activity.h"
#include "engine/outlet.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Has one sink build the source's indexes on each collection whose copy is whole.
class Indexer {
 public:
  Indexer(const Wiring& wiring, Outlet& outlet);

  void pump();

 private:
  const Wiring& wiring_;
  Outlet& outlet_;
  Activity building_;
};

}  // namespace leafcutter
