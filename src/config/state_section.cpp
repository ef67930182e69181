#include "config/redis_url.h"
#include "config/sections.h"
#include "config/values.h"

namespace leafcutter::config {

Result<StateConfig> read_state(const Node& node) {
  StateConfig state{.location = node.location};
  LC_ASSIGN(std::string text, read_text(node));
  if (text.starts_with("mongodb://") || text.starts_with("mongodb+srv://")) {
    state.type = StoreType::mongodb;
    LC_ASSIGN(state.url, read_mongodb_uri(node));
  } else if (text.starts_with("redis://") || text.starts_with("rediss://")) {
    state.type = StoreType::redis;
    // A block scalar, or a secret read from a file, ends in a line break.
    state.url = text.erase(text.find_last_not_of(" \t\r\n") + 1);
    if (const auto url = RedisUrl::parse(state.url); !url) {
      return node.location.refuse(url.error().message, url.error().hint);
    }
  } else if (text.contains(":/") || (text.contains(':') && text.contains('@'))) {
    // As a path, a mistyped URL would put its password in the name of a file.
    return node.location.refuse(
        R"("state" must be the path of a file, or a MongoDB or Redis URL)",
        "start a URL with mongodb://, mongodb+srv://, redis:// or rediss://");
  } else {
    LC_ASSIGN(state.path, read_file_path(node));
  }
  return state;
}

}  // namespace leafcutter::config
