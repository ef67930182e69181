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

/// Takes back note_failure() and exit_unless_prompt(), for a process that goes on.
void forget_failure();

/// While one exists, a signal ends the process at once, with status 0.
class NothingToDrain {
 public:
  NothingToDrain();
  ~NothingToDrain();
  NothingToDrain(const NothingToDrain&) = delete;
  NothingToDrain& operator=(const NothingToDrain&) = delete;
};

}  // namespace leafcutter::cli
