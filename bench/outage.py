"""The delay of three sinks while a fourth is down, and while it catches up."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from statistics import median, quantiles
from threading import Event

from bson import ObjectId

from bench import workload
from bench.backlog import FIRST_DOCUMENTS
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.probes import Probe, probes
from bench.report import MEBIBYTE, Verdicts, print_table, progress
from bench.testbed import FOUR_SINKS, OPENSEARCH, REDIS, Size, Testbed, testbed
from harness.opensearch import OpenSearch
from harness.process import Process
from harness.waiting import wait_for

_WARMING, _UP, _DOWN, _RETURNING = "Warming up", "All up", "Redis down", "Redis catching up"
_TICKS_PER_SECOND = 25
_INSERTS_PER_TICK = 16
# Small documents would take minutes to exceed the budget, at a rate that OpenSearch can keep.
_ATTACHMENT_BYTES = 20_000
_NOT_INDEXED = {"properties": {workload.ATTACHMENT: {"type": "object", "enabled": False}}}
_POLL_SECONDS = 0.002
_PATIENCE_SECONDS = 120
_LEFT, _REJOINED = "falls behind", "caught up"
# How much longer a delay may be and still count as kept.
_SAME_MEDIAN, _SAME_P99 = 1.25, 2


@dataclass(frozen=True)
class _Commit:
    key: ObjectId
    at: float
    phase: str


@dataclass(frozen=True)
class _Phase:
    seconds: float
    documents: int
    peak_rss_bytes: int


class _Traffic:
    """Steady inserts. The last of each command is timed to each sink that it watches."""

    def __init__(self, bed: Testbed, watched: Mapping[str, Probe]) -> None:
        self.phase = _WARMING
        self.documents = FIRST_DOCUMENTS
        self.delays_ms: dict[str, dict[str, list[float]]] = {s: defaultdict(list) for s in watched}
        self._bed = bed
        self._watched = watched
        self._commits = {sink: SimpleQueue[_Commit | None]() for sink in watched}
        self._stop = Event()

    @contextmanager
    def flowing(self) -> Iterator[None]:
        with ThreadPoolExecutor(1 + len(self._watched)) as pool:
            jobs = [pool.submit(self._write), *(pool.submit(self._watch, s) for s in self._watched)]
            try:
                yield
            finally:
                self._stop.set()
            for job in jobs:
                job.result()

    def let_pass(self, documents: int) -> None:
        """At least enough for a median."""
        enough = self.documents + max(documents, 4 * _INSERTS_PER_TICK)
        _wait(lambda: self.documents >= enough, "the writer", 0.05)

    def _write(self) -> None:
        try:
            for _ in workload.ticks(_TICKS_PER_SECOND):
                if self._stop.is_set():
                    return
                _insert(self._bed, _INSERTS_PER_TICK, self.documents)
                self.documents += _INSERTS_PER_TICK
                self._announce(
                    _Commit(workload.id_of(self.documents - 1), time.monotonic(), self.phase)
                )
        finally:
            self._announce(None)

    def _announce(self, commit: _Commit | None) -> None:
        for commits in self._commits.values():
            commits.put(commit)

    def _watch(self, sink: str) -> None:
        """Skips no commit, so a stall counts for every write that it held up."""
        while commit := self._commits[sink].get():
            _wait(partial(self._watched[sink], commit.key), f"a write to reach {sink}")
            self.delays_ms[sink][commit.phase].append((time.monotonic() - commit.at) * 1e3)


def down(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    """Redis is the one, since it costs least: the others gain little CPU by its absence."""
    phases = {}
    with testbed(search=server, durable_redis=True) as bed:
        _insert(bed, FIRST_DOCUMENTS, 0)
        pipeline = Pipeline(bed, *FOUR_SINKS, keys={OPENSEARCH: {"mappings": _NOT_INDEXED}})
        pipeline.prepare()
        bed.settle()
        with pipeline.leafcutter.start() as run, probes(bed, pipeline) as sinks:
            is_in_redis = sinks.pop(REDIS)
            traffic = _Traffic(bed, sinks)

            @contextmanager
            def phase(name: str) -> Iterator[None]:
                progress(f"  {name}")
                traffic.phase = name
                started_at, before = time.monotonic(), traffic.documents
                yield
                phases[name] = _Phase(
                    time.monotonic() - started_at, traffic.documents - before, run.peak_rss_bytes
                )

            with traffic.flowing():
                traffic.let_pass(size.share(0.02))
                with phase(_UP):
                    traffic.let_pass(size.share(0.06))
                with phase(_DOWN):
                    bed.redis.kill()
                    traffic.let_pass(size.share(0.12))
                    bed.redis.start()
                with phase(_RETURNING):
                    seconds = _time_return(run, is_in_redis, traffic)
                    traffic.let_pass(0)
            last = workload.id_of(traffic.documents - 1)
            _wait(partial(is_in_redis, last), "the last write to reach Redis")
            run.terminate()
        pipeline.check(Expectation(bed.orders))
    _report_delays(traffic, phases, verdicts)
    missed_mib = phases[_DOWN].documents * _ATTACHMENT_BYTES / MEBIBYTE
    print_table(
        f"Redis returns after {phases[_DOWN].seconds:.0f} s, having missed {missed_mib:.0f} MiB",
        ["From its first answer until", "Seconds"],
        [[what, f"{value:.1f}"] for what, value in seconds.items()],
    )
    verdicts.within_memory(f"Redis down for {missed_mib:.0f} MiB, and back", run.peak_rss_bytes)


def _time_return(run: Process, is_in_redis: Probe, traffic: _Traffic) -> dict[str, float]:
    returned_at = time.monotonic()
    last_missed = workload.id_of(traffic.documents - 1)
    _wait(partial(is_in_redis, last_missed), "Redis to catch up", 0.02)
    seconds = {"It has what it missed": time.monotonic() - returned_at}
    if _LEFT in run.log:
        _wait(lambda: run.log.rfind(_REJOINED) > run.log.rfind(_LEFT), "Redis to rejoin", 0.02)
        seconds["It shares the others' stream again"] = time.monotonic() - returned_at
    return seconds


def _report_delays(traffic: _Traffic, phases: dict[str, _Phase], verdicts: Verdicts) -> None:
    def p99(values: list[float]) -> float:
        return quantiles(values, n=100, method="inclusive")[-1]

    rows = []
    for name, phase in phases.items():
        samples = [delays[name] for delays in traffic.delays_ms.values()]
        cells = [f"{median(each):.1f}, {p99(each):.1f}" for each in samples]
        traffic_cells = [f"{phase.documents / phase.seconds:.0f}", f"{len(samples[0]):,}"]
        rows.append([name, *cells, *traffic_cells, f"{phase.peak_rss_bytes / MEBIBYTE:.0f}"])
    print_table(
        "From commit to visible, for inserts of 21 kB: median and p99 in ms",
        ["While", *traffic.delays_ms, "Inserts/s", "Samples", "Peak MiB so far"],
        rows,
    )
    for sink, delays in traffic.delays_ms.items():
        what = f"{sink}: delay with Redis down against all up"
        without, usual = delays[_DOWN], delays[_UP]
        verdicts.at_most(f"{what}, median", median(without) / median(usual), _SAME_MEDIAN)
        verdicts.at_most(f"{what}, p99", p99(without) / p99(usual), _SAME_P99)


def _insert(bed: Testbed, count: int, first: int) -> None:
    workload.insert(bed.orders, count, first, _ATTACHMENT_BYTES)


def _wait(is_so: Callable[[], bool], what: str, interval: float = _POLL_SECONDS) -> None:
    wait_for(is_so, what, _PATIENCE_SECONDS, interval=interval)
