#pragma once

#include <memory>

#include "sinks/mongodb/transaction.h"

namespace leafcutter::mongo_sink {

/// Writes each batch in one transaction behind its fence. The arguments outlive the result.
[[nodiscard]] std::unique_ptr<Writer> make_writer(const Destination& destination,
                                                  Transactions& transactions, std::size_t lane);

}  // namespace leafcutter::mongo_sink
