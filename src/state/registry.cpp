#include "state/registry.h"

#include "state/sqlite_store.h"

namespace leafcutter {

Result<std::unique_ptr<Store>> open_state(const StateConfig& state, const std::string& pipeline) {
  return open_sqlite_store(state.path, pipeline);
}

}  // namespace leafcutter
