"""Short runs of `./dev chaos`."""

import os
import sys
from pathlib import Path

import pytest

from harness.process import Process
from harness.waiting import wait_for

# However short its time, it deals one fault of each kind that is not slow.
RUNS = {"replica-set": ["0.1", "--source", "replica-set"]}
if os.environ.get("EVERY_CASE"):
    RUNS |= {"sharded": ["0.1", "--source", "sharded"], "outages": ["--outages", "2"]}


@pytest.mark.parametrize("run", RUNS)
def test_nothing_is_lost_revived_or_leaked(tmp_path, run):
    command = [sys.executable, "-m", "chaos", *RUNS[run]]
    chaos = Process(command, tmp_path / "chaos.log", folder=Path(__file__).parents[2])
    try:
        wait_for(lambda: not chaos.running, "the run to end", 900)
    finally:
        # Not a kill, which would leave its servers running.
        status = chaos.terminate(120)
    assert status == 0, chaos.log
    assert "Passed with seed" in chaos.log
