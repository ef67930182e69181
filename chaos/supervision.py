"""What every Leafcutter process must keep to, whatever befalls it."""

import re

from harness.leafcutter import STARTED
from harness.process import Process

PATIENCE_SECONDS = 120


def check_alive(process: Process) -> None:
    if not process.running:
        raise AssertionError(f"Leafcutter exited by itself, with {process.status}:\n{process.log}")
    # The next start would hide both.
    if re.search(r"sink \S+( has stopped|: parked)", log := process.log):
        raise AssertionError(f"a sink has halted, or refused a document:\n{log}")


def terminate(process: Process) -> None:
    process.wait_for_log(STARTED, PATIENCE_SECONDS)
    check_alive(process)
    if status := process.terminate():
        raise AssertionError(f"exit status {status} after SIGTERM:\n{process.log}")
