#pragma once

#include <librdkafka/rdkafka.h>

#include <optional>
#include <string_view>

#include "base/error.h"

/// The messages are clauses, to which Client::fail adds what failed and where.
namespace leafcutter::kafka {

[[nodiscard]] Error classify(rd_kafka_resp_err_t code);

/// Whether the code only says that no answer came, and not why.
[[nodiscard]] bool is_silence(rd_kafka_resp_err_t code);

/// What a line of librdkafka's log says of a connection, in none of its words.
[[nodiscard]] std::optional<Error> trouble_in(std::string_view line);

}  // namespace leafcutter::kafka
