"""Stops each sink in turn, kills Leafcutter meanwhile, and checks that the others stay current."""

import statistics
import time
from pathlib import Path
from random import Random

from chaos.faults import kill_leafcutter
from chaos.mirror import Mirror, running_mirror
from chaos.sinks import Mongo, Sink
from harness.opensearch import OpenSearch
from harness.replica_set import ReplicaSet

_SECONDS_BETWEEN_PROBES = 0.2
_SECONDS_BETWEEN_BURSTS = 3
_HEADINGS = (
    "| Sink stopped | For | The others' delay: median | Longest | After `kill -9` "
    "| Caught up in | Peak RSS |\n|---|--:|--:|--:|--:|--:|--:|"
)


def _probe_others(mirror: Mirror, away: Sink, seconds: float) -> list[float]:
    """The delays of writes to all the other sinks."""
    delays: list[float] = []
    next_burst = time.monotonic()
    end = next_burst + seconds
    while not delays or time.monotonic() < end:
        if time.monotonic() >= next_burst:
            mirror.shop.burst()
            next_burst = time.monotonic() + _SECONDS_BETWEEN_BURSTS
        delays.append(mirror.wait_for_delivery(but=away))
        time.sleep(_SECONDS_BETWEEN_PROBES)
    return delays


def _outage(mirror: Mirror, sink: Sink, seconds: float, random: Random) -> str:
    """Returns its row of the table."""
    processes = [mirror.process]

    def kill() -> None:
        kill_leafcutter(mirror, random)
        processes.append(mirror.process)

    with sink.stopped():
        stopped_at = time.monotonic()
        delays = _probe_others(mirror, sink, seconds / 2)
        kill()
        delay_after_kill = mirror.wait_for_delivery(but=sink)
        delays += _probe_others(mirror, sink, stopped_at + seconds - time.monotonic())
        mirror.compare(but=sink)
        seconds_stopped = time.monotonic() - stopped_at
    back_at = time.monotonic()
    # About when it has begun to catch up.
    time.sleep(random.uniform(0.5, 2))
    kill()
    mirror.wait_for_delivery()
    seconds_to_catch_up = time.monotonic() - back_at
    mirror.compare()
    peak_mib = max(process.peak_rss_bytes for process in processes) / 2**20
    return (
        f"| {sink.name} | {seconds_stopped:.0f} s | {statistics.median(delays):.2f} s "
        f"| {max(delays):.1f} s | {delay_after_kill:.1f} s | {seconds_to_catch_up:.1f} s "
        f"| {peak_mib:.0f} MiB |"
    )


def run_outages(folder: Path, seed: int, search: OpenSearch, seconds: float) -> Mirror:
    random = Random(seed)
    with (
        ReplicaSet(auth=True) as source,
        ReplicaSet(auth=True) as target,
        running_mirror(
            folder, seed, source, source.uri(), Mongo(target, target.uri()), search
        ) as mirror,
    ):
        mirror.compare()
        print(_HEADINGS, flush=True)
        for sink in [*mirror.sinks, mirror.workers]:
            print(_outage(mirror, sink, seconds, random), flush=True)
        print()
        mirror.terminate()
        mirror.workers.terminate()
        mirror.search_for_secrets()
    return mirror
