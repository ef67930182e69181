"""Workers that drain a Kafka topic: how they scale, and what one of them costs."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median

from bench import workload
from bench.backlog import FIRST_DOCUMENTS
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import MONGODB, OPENSEARCH, TIMEOUT_SECONDS, Measurement, Size, Testbed, testbed
from harness import oracle
from harness.consumer_group import ConsumerGroup
from harness.folded_log import FoldedLog
from harness.kafka import FAST_JVM, Kafka
from harness.leafcutter import STARTED, Leafcutter
from harness.naive_rules import Rules
from harness.opensearch import OpenSearch
from harness.receiver import Answer, Receiver, Request
from harness.server import Document
from harness.waiting import wait_for

_TOPIC = "shop.orders"
_PARTITIONS = 12
_FLEETS = (1, 4)
_DELAY_SECONDS = 0.1
_DOCUMENTS_PER_REQUEST = 100


class _Capture:
    """Fills the topic with inserts."""

    def __init__(self, bed: Testbed, kafka: Kafka) -> None:
        sink = {
            "type": "kafka",
            "brokers": kafka.address,
            "json": "canonical",
            "tombstones": True,
            "new_topics": {"partitions": _PARTITIONS},
        }
        config = {
            "source": {"uri": bed.source.uri()},
            "collections": {_TOPIC: {"exclude": workload.EXCLUDED}},
            "sinks": {"topics": sink},
        }
        self._leafcutter = Leafcutter(bed.new_place(), config)
        self._orders = bed.orders
        self._changes = 0
        self.grow_to(FIRST_DOCUMENTS)

    def grow_to(self, changes: int) -> int:
        """Returns how many the topic has."""
        workload.insert(self._orders, changes - self._changes, first=self._changes)
        self._changes = max(self._changes, changes)
        self._leafcutter.run_once(TIMEOUT_SECONDS)
        return self._changes


def _worker_file(kafka: Kafka, name: str, sink: Document) -> Document:
    source = {"type": "kafka", "brokers": kafka.address, "topics": [_TOPIC], "group": name}
    return {"name": name, "source": source, "sinks": {"copy": sink}}


class _SlowTarget:
    """Answers each request after a delay, but none before `gate` opens."""

    def __init__(self) -> None:
        self.gate = threading.Event()
        self.answers: list[tuple[float, int]] = []  # When, and for how many changes.

    def __call__(self, request: Request) -> Answer:
        self.gate.wait()
        answer_at = time.monotonic() + _DELAY_SECONDS
        changes = request.body.count(b'"operationType"')
        time.sleep(max(0, answer_at - time.monotonic()))
        self.answers.append((time.monotonic(), changes))
        return Answer()

    def has(self, changes: int) -> bool:
        return sum(count for _, count in self.answers) >= changes


def _drain_slowly(
    bed: Testbed, kafka: Kafka, count: int, changes: int, check: Callable[[list[Document]], None]
) -> float:
    """Returns the seconds from when every worker has its first request out to the last answer."""
    place, target = bed.new_place(), _SlowTarget()
    with Receiver() as receiver, Leafcutter(place) as fleet:
        receiver.answer = target
        batch = {"documents": _DOCUMENTS_PER_REQUEST, "bytes": "1MiB"}
        sink = {"type": "webhook", "url": receiver.url, "batch": batch}
        fleet.configure(_worker_file(kafka, place.name, sink))
        # Or the first to join would begin alone.
        fleet.command("pause").expect(0)
        processes = [fleet.spawn("run") for _ in range(count)]
        ConsumerGroup(kafka, place.name, _TOPIC).wait_for_members(count)
        fleet.command("resume").expect(0)
        wait_for(lambda: len(receiver.requests) >= count, "every worker's first request")
        started_at = time.monotonic()
        target.gate.set()
        wait_for(lambda: target.has(changes), "the backlog to arrive", TIMEOUT_SECONDS)
        if any(process.terminate() for process in processes):
            raise AssertionError(f"a worker has failed:\n{fleet.logs}")
        check(receiver.events())
    return max(target.answers)[0] - started_at


def _scale(bed: Testbed, kafka: Kafka, changes: int, runs: int, verdicts: Verdicts) -> None:
    documents = oracle.expected_documents(bed.orders, Rules(exclude=workload.EXCLUDED))
    expected = FoldedLog(list, "orders").would_hold(documents)

    def check(events: list[Document]) -> None:
        found = FoldedLog(lambda: events, "orders").read()
        if len(events) != changes or found != expected:
            differences = oracle.compare(expected, found)[:5]
            raise AssertionError(f"{len(events)} events for {changes} inserts; {differences}")

    rates: dict[int, list[float]] = {count: [] for count in _FLEETS}
    for _ in range(runs):
        for count in _FLEETS:
            rates[count].append(changes / _drain_slowly(bed, kafka, count, changes, check))
            progress(f"  {count} worker(s): {rates[count][-1]:,.0f} changes/s")
    ratios = {count: median(rates[count]) / median(rates[1]) for count in _FLEETS}
    print_table(
        f"{changes:,} inserts from Kafka, into a receiver that takes "
        f"{_DELAY_SECONDS * 1000:.0f} ms for {_DOCUMENTS_PER_REQUEST}",
        ["Workers", "Changes/s", "Against one"],
        [[str(n), with_spread(rates[n], ",.0f"), f"{ratios[n]:.2f}x"] for n in _FLEETS],
    )
    verdicts.at_least("Four workers against one, into a slow target", ratios[4], 3.5)


@dataclass(frozen=True)
class _Cost:
    measured: Measurement
    broker_cpu_seconds: float


class _Worker(Pipeline):
    """In a group of its own, so that it reads the whole topic."""

    def __init__(self, bed: Testbed, kafka: Kafka, sink: str) -> None:
        super().__init__(bed, sink)
        self._kafka = kafka
        self.leafcutter.configure(_worker_file(kafka, self._place.name, self._entry(sink)))

    def cost(self) -> _Cost:
        """Timed by its log, since the wait to join a group varies by seconds."""
        before = self._kafka.process.cpu_seconds
        whole = self.drain()
        broker_cpu_seconds = self._kafka.process.cpu_seconds - before
        log = self.leafcutter.logs
        seconds = (_time_of("caught up", log) - _time_of(STARTED, log)).total_seconds()
        return _Cost(replace(whole, seconds=seconds), broker_cpu_seconds)


def _time_of(text: str, log: str) -> datetime:
    line = next(line for line in log.splitlines() if line.endswith(text))
    return datetime.fromisoformat(line.split()[0])


def _cost_row(
    bed: Testbed, kafka: Kafka, sink: str, changes: int, runs: int, verdicts: Verdicts
) -> list[str]:
    expectation = Expectation(bed.orders)
    costs = []
    for _ in range(runs):
        worker = _Worker(bed, kafka, sink)
        costs.append(worker.cost())
        progress(f"  into {sink}: {costs[-1].measured.seconds:.1f} s")
        worker.check(expectation)
        worker.discard()

    def per_change(seconds: Callable[[_Cost], float]) -> str:
        return f"{median(map(seconds, costs)) / changes * 1e6:.1f}"

    peak_rss_bytes = max(cost.measured.peak_rss_bytes for cost in costs)
    verdicts.within_memory(f"A worker into {sink}", peak_rss_bytes)
    return [
        f"{changes:,} into {sink}",
        with_spread([changes / cost.measured.seconds for cost in costs], ",.0f"),
        per_change(lambda cost: cost.measured.worker_cpu_seconds),
        per_change(lambda cost: cost.broker_cpu_seconds),
        per_change(lambda cost: cost.measured.target_cpu_seconds),
        f"{peak_rss_bytes / MEBIBYTE:.0f}",
    ]


def workers(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    with testbed(search=server) as bed, Kafka(bed.new_place(), jvm=FAST_JVM) as kafka:
        capture = _Capture(bed, kafka)
        _scale(bed, kafka, capture.grow_to(size.share(0.12)), size.runs, verdicts)
        rows = [
            _cost_row(bed, kafka, sink, capture.grow_to(size.share(part)), size.runs, verdicts)
            for sink, part in ((OPENSEARCH, 0.3), (MONGODB, 1))
        ]
    print_table(
        "One worker from Kafka, with CPU in µs per change",
        ["Inserts", "Changes/s", "Worker CPU", "Broker CPU", "Target CPU", "Peak MiB"],
        rows,
    )
