#pragma once

#include <memory>

#include "change/share.h"
#include "ports/sink.h"

namespace leafcutter {

/// The same sink, but it lists only the keys of one partition, so that sweeps, drops and `verify`
/// leave the others' alone. A page of keys may be empty and not the last.
[[nodiscard]] std::unique_ptr<Sink> keep_to_partition(std::unique_ptr<Sink> sink,
                                                      Partition partition);

}  // namespace leafcutter
