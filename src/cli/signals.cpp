#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/log.h"

namespace leafcutter::cli {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

void stop_gracefully_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int received = 0;
    sigwait(&signals, &received);
    log::info("stopping: delivering what is in flight");
    stop_requested = true;
    const timespec longest_drain{.tv_sec = 19, .tv_nsec = 500'000'000};
    sigtimedwait(&signals, nullptr, &longest_drain);
    log::warning("stopped before all was delivered; the next run goes on from the checkpoint");
    std::_Exit(0);
  }).detach();
}

bool is_stop_requested() { return stop_requested; }

}  // namespace leafcutter::cli
