#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/kafka_marks.h"
#include "sinks/kafka/context.h"

namespace leafcutter::kafka {

/// Whose a topic is, for one route.
struct Finding {
  Tenancy tenancy = Tenancy::vacant;
  StoredMark mark;                     ///< As a claim would leave it.
  std::vector<std::string> displaced;  ///< The keys of the marks that a claim would remove.
};

/// The mark of a route, as far as it does not depend on the topic.
[[nodiscard]] StoredMark mark_for(const Context& context, const Route& route);

/// Refreshes `marks`. Halts on a topic that holds other data, or keys in another form.
[[nodiscard]] Result<Finding> examine(const Context& context, Marks& marks, const Route& route,
                                      const Description& topic);

}  // namespace leafcutter::kafka
