#pragma once

#include <memory>

#include "sinks/elasticsearch/connection.h"

namespace leafcutter::search {

[[nodiscard]] std::unique_ptr<Writer> make_writer(Connection& connection);

}  // namespace leafcutter::search
