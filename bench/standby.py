"""The time from the end of a leader until its standby has delivered a new write."""

import itertools
import signal
import tempfile
import time
from pathlib import Path

from bench import workload
from bench.backlog import FIRST_DOCUMENTS
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.report import Verdicts, print_table, with_spread
from bench.testbed import MONGODB, REDIS, Size, Testbed, testbed
from harness.redis_server import RedisServer
from harness.waiting import wait_for

_ENDS = {"kill -9": signal.SIGKILL, "SIGTERM": signal.SIGTERM}
_LIMIT_SECONDS = 10


def standby(size: Size, verdicts: Verdicts) -> None:
    rows = []
    with (
        testbed() as bed,
        tempfile.TemporaryDirectory() as folder,
        # The usual setting, under which each step of a start waits for the disk.
        RedisServer(Path(folder), options=("--appendfsync", "everysec")) as redis,
    ):
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        for store, url in {MONGODB: bed.target.uri("state"), REDIS: redis.url()}.items():
            seconds = _take_turns(bed, url, size.runs)
            rows.append([store, *(with_spread(each, ".2f") for each in seconds.values())])
            slowest = max(seconds["kill -9"])
            verdicts.at_most(f"State in {store}: slowest takeover", slowest, _LIMIT_SECONDS, " s")
    title = "Seconds from the signal to the leader until the standby delivers"
    print_table(title, ["State in", *_ENDS], rows)


def _take_turns(bed: Testbed, state_url: str, runs: int) -> dict[str, list[float]]:
    pipeline = Pipeline(bed, MONGODB)
    program = pipeline.leafcutter
    program.configure(f"{program.config_path.read_text()}state: {state_url}\n")
    pipeline.prepare()
    seconds: dict[str, list[float]] = {end: [] for end in _ENDS}
    with program:
        leader = program.start()
        for end, _ in itertools.product(_ENDS, range(runs)):
            successor = program.spawn("run")
            successor.wait_for_log("ready to take over")
            began = time.monotonic()
            leader.send_signal(_ENDS[end])
            leader.wait()
            _deliver_one(bed, pipeline)
            seconds[end].append(time.monotonic() - began)
            leader = successor
    pipeline.check(Expectation(bed.orders))
    return seconds


def _deliver_one(bed: Testbed, pipeline: Pipeline) -> None:
    number = bed.orders.count_documents({})
    workload.insert(bed.orders, 1, first=number)
    copy = pipeline.in_target()
    wait_for(lambda: copy.count_documents({}) > number, "a write to arrive", 120, interval=0.02)
