#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace leafcutter {

/// How far a pass over a collection has come.
struct Progress {
  std::string task;  ///< Such as "copying shop.users".
  std::int64_t documents = 0;
  std::int64_t estimate = 0;
  std::size_t collections_after = 0;
};

/// Called often, with nothing while there is no such pass.
using ShowProgress = std::function<void(const std::optional<Progress>&)>;

}  // namespace leafcutter
