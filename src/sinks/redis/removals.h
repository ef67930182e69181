#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "clients/redis.h"

namespace leafcutter::redis {

/// Many keys to a command are cheaper for the server, up to about this many.
inline constexpr std::size_t keys_per_command = 1000;

/// Keys that are to be removed.
class Removals {
 public:
  void add(std::string_view key) {
    keys_.append(key);
    sizes_.push_back(key.size());
  }

  void clear() {
    keys_.clear();
    sizes_.clear();
  }

  void append_to(Commands& commands) const {
    std::string_view rest = keys_;
    for (std::size_t at = 0; at < sizes_.size(); ++at) {
      if (at % keys_per_command == 0) {
        commands.begin(1 + std::min(keys_per_command, sizes_.size() - at));
        commands.argument("UNLINK");
      }
      commands.argument(rest.substr(0, sizes_[at]));
      rest.remove_prefix(sizes_[at]);
    }
  }

 private:
  std::string keys_;
  std::vector<std::size_t> sizes_;
};

}  // namespace leafcutter::redis
