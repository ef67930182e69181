#include "state/registry.h"

#include "state/mongo_table.h"
#include "state/redis_table.h"
#include "state/server_store.h"
#include "state/sqlite_store.h"

namespace leafcutter {

Result<std::unique_ptr<Store>> open_state(const StateConfig& state, const std::string& pipeline) {
  if (state.type == StoreType::sqlite) return open_sqlite_store(state.path, pipeline);
  LC_ASSIGN(auto table, state.type == StoreType::mongodb ? open_mongo_table(state, pipeline)
                                                         : open_redis_table(state, pipeline));
  return server_state::make_store(std::move(table));
}

}  // namespace leafcutter
