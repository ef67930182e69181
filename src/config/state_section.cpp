#include "config/sections.h"
#include "config/values.h"

namespace leafcutter::config {

Result<StateConfig> read_state(const Node& node) {
  StateConfig state{.location = node.location};
  LC_ASSIGN(state.path, read_file_path(node));
  return state;
}

}  // namespace leafcutter::config
