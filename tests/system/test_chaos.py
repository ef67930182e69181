"""A short run of `./dev chaos`."""

import sys
from pathlib import Path

from harness.process import Process
from harness.waiting import wait_for


def test_nothing_is_lost_revived_or_leaked_under_every_kind_of_fault(tmp_path):
    # However short its time, it deals one fault of each kind.
    command = [sys.executable, "-m", "chaos", "0.1"]
    chaos = Process(command, tmp_path / "chaos.log", folder=Path(__file__).parents[2])
    try:
        wait_for(lambda: not chaos.running, "the run to end", 900)
    finally:
        # Not a kill, which would leave its servers running.
        status = chaos.terminate(120)
    assert status == 0, chaos.log
    assert "Passed with seed" in chaos.log
