#pragma once

namespace leafcutter::cli {

/// From now on SIGTERM and SIGINT ask for a stop. The process then ends with status 0 within 20 s,
/// whatever it is waiting for, or at once on a second signal. Call it before any thread is started.
void stop_gracefully_on_signals();

[[nodiscard]] bool is_stop_requested();

}  // namespace leafcutter::cli
