#pragma once

#include "base/error.h"

namespace leafcutter::cli {

/// From now on SIGTERM and SIGINT ask for a stop. The process then ends with status 0 within 20 s,
/// whatever it is waiting for, or at once on a second signal. Call it before any thread is started.
void stop_gracefully_on_signals();

[[nodiscard]] bool is_stop_requested();

/// So that a stop which runs out of time does not end with status 0.
void note_failure();

/// Ends the process with this error in a few seconds, should a blocked call keep it from returning.
void exit_unless_prompt(Error error);

}  // namespace leafcutter::cli
