#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/log.h"
#include "cli/output.h"

namespace leafcutter::cli {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<Exit> status_if_cut_short = Exit::done;
std::atomic<bool> has_nothing_to_drain = false;
std::atomic<int> forgotten_failures = 0;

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
    if (has_nothing_to_drain) {
      log::info("stopped");
      std::_Exit(static_cast<int>(Exit::done));
    }
    log::info("stopping: delivering what is in flight");
    stop_requested = true;
    const timespec longest_drain{.tv_sec = 19, .tv_nsec = 500'000'000};
    sigtimedwait(&signals, nullptr, &longest_drain);
    log::warning("stopped before all was delivered; the next run goes on from the checkpoint");
    std::_Exit(static_cast<int>(status_if_cut_short.load()));
  }).detach();
}

void note_failure() { status_if_cut_short = Exit::failed; }

void exit_unless_prompt(Error error) {
  note_failure();
  std::thread([cause = std::move(error), before = forgotten_failures.load()] {
    std::this_thread::sleep_for(std::chrono::seconds(5));
    if (forgotten_failures == before) std::_Exit(static_cast<int>(report(cause)));
  }).detach();
}

void forget_failure() {
  ++forgotten_failures;
  status_if_cut_short = Exit::done;
}

NothingToDrain::NothingToDrain() { has_nothing_to_drain = true; }
NothingToDrain::~NothingToDrain() { has_nothing_to_drain = false; }

bool is_stop_requested() { return stop_requested; }

}  // namespace leafcutter::cli
