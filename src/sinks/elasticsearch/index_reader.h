#pragma once

#include <memory>

#include "sinks/elasticsearch/connection.h"

namespace leafcutter::search {

[[nodiscard]] std::unique_ptr<TargetReader> make_reader(Connection& connection);

}  // namespace leafcutter::search
