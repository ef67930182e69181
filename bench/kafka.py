"""Backlogs into one Kafka broker, against the MongoDB Kafka connector and Debezium."""

import json
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bson import json_util

from bench import workload
from bench.kafka_writers import Bed, ConnectorWriter, OwnWriter, Writer
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import Size
from harness.connect import DEBEZIUM, MONGODB_CONNECTOR, Connect, version_of
from harness.kafka import FAST_JVM, Kafka
from harness.replica_set import ReplicaSet
from harness.server import Collection

_WARM_UP_ROUNDS = 1
_BROKER_WARM_UPS = 5
_PARSED_ONE_IN = 50
_OBJECT_ID = re.compile(rb"[0-9a-f]{24}")


@dataclass(frozen=True)
class Run:
    rate: float
    rate_with_start_up: float
    cpu_seconds: tuple[float, float, float]  # Of the worker, the source and the broker.
    peak_rss_bytes: int


def kafka(size: Size, verdicts: Verdicts) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="leafcutter-bench-") as folder,
        ReplicaSet(oplog_mb=16_384, cache_gb=2) as source,
        Kafka(Path(folder, "kafka"), jvm=FAST_JVM) as broker,
        # A worker for each, so that neither is charged with the other's memory.
        Connect(broker.address, (MONGODB_CONNECTOR,), optimised=True) as first,
        Connect(broker.address, (DEBEZIUM,), optimised=True) as second,
    ):
        print(
            f"\nKafka Connect {first.call('GET', '/')['version']}, with the MongoDB connector "
            f"{version_of(MONGODB_CONNECTOR)} and Debezium {version_of(DEBEZIUM)}.",
            flush=True,
        )
        bed = Bed(Path(folder), source, broker)
        orders = source.connect(source.uri(retryWrites=False)).shop.orders
        orders.database.create_collection(orders.name)

        def make_writers() -> list[Writer]:
            return [
                ConnectorWriter(bed, MONGODB_CONNECTOR, first),
                OwnWriter(bed, "event"),
                ConnectorWriter(bed, DEBEZIUM, second),
                OwnWriter(bed, "debezium"),
            ]

        for title, write in (("Inserts", workload.insert), ("Updates", workload.update_uniformly)):
            results = _race(bed, orders, make_writers, write, size)
            _report(f"{title} into Kafka", results, size.changes, verdicts)


def _race(
    bed: Bed,
    orders: Collection,
    make_writers: Callable[[], list[Writer]],
    write_backlog: Callable[[Collection, int], None],
    size: Size,
) -> dict[str, list[Run]]:
    """One backlog serves all. Writers alternate, so that a noisy minute slows each of them."""
    writers = [writer for _ in range(_WARM_UP_ROUNDS + size.runs) for writer in make_writers()]
    # The broker compiles its code for transactions only after many of them.
    warmers = [OwnWriter(bed, "event") for _ in range(_BROKER_WARM_UPS)]
    for writer in [*warmers, *writers]:
        writer.prepare()
    before = _revisions(orders)
    write_backlog(orders, size.changes)
    # An update raises the revision by one, and an insert starts it at 0.
    changes = Counter({key: now - before.get(key, -1) for key, now in _revisions(orders).items()})
    bed.source.client.admin.command("fsync")
    for warmer in warmers:
        warmer.drain(size.changes)
        warmer.discard()
    results = defaultdict(list)
    for writer in writers:
        run = _measure(bed, writer, orders, +changes)
        progress(f"  {writer.name}: {run.rate:,.0f}/s")
        results[writer.name].append(run)
        writer.discard()
    return {name: runs[_WARM_UP_ROUNDS:] for name, runs in results.items()}


def _measure(bed: Bed, writer: Writer, orders: Collection, changes: Counter[bytes]) -> Run:
    source_before, broker_before = bed.source.cpu_seconds, bed.kafka.process.cpu_seconds
    started_at = time.time()
    process, own = writer.drain(changes.total())
    cpu = own, bed.source.cpu_seconds - source_before, bed.kafka.process.cpu_seconds - broker_before
    messages = bed.kafka.read(writer.topic)
    _check(writer.name, messages, orders, changes)
    times = [message.timestamp()[1] / 1000 for message in messages]
    first, last = min(times), max(times)
    rate = len(times) / max(last - first, 0.001)
    return Run(rate, len(times) / (last - started_at), cpu, process.peak_rss_bytes)


def _revisions(orders: Collection) -> dict[bytes, int]:
    return {str(each["_id"]).encode(): each["revision"] for each in orders.find({}, ["revision"])}


def _check(name: str, messages: list[Any], orders: Collection, changes: Counter[bytes]) -> None:
    """Each change has one message, and a sample of them has the source's whole document."""
    if Counter(_OBJECT_ID.findall(message.key())[0] for message in messages) != changes:
        raise AssertionError(f"{name} wrote {len(messages)} messages, not one for each change")
    sample = []
    for message in messages[::_PARSED_ONE_IN]:
        value = json.loads(message.value())
        sample.append(json_util.loads(value.get("after") or json.dumps(value["fullDocument"])))
    stored = orders.find({"_id": {"$in": [document["_id"] for document in sample]}})
    by_id = {document["_id"]: document for document in stored}
    if any(document != by_id[document["_id"]] for document in sample):
        raise AssertionError(f"{name} wrote a document that is not the source's")


def _report(title: str, results: dict[str, list[Run]], changes: int, verdicts: Verdicts) -> None:
    rates = {name: median(run.rate for run in runs) for name, runs in results.items()}
    peaks = {name: max(run.peak_rss_bytes for run in runs) for name, runs in results.items()}
    own = [name for name in results if name.startswith("Leafcutter")]
    rival = max(results.keys() - own, key=lambda name: rates[name])
    rows = [
        [
            name,
            with_spread([run.rate for run in runs], ",.0f"),
            f"{rates[name] / rates[rival]:.1f}x",
            f"{median(run.rate_with_start_up for run in runs):,.0f}",
            *(f"{median(r.cpu_seconds[at] for r in runs) / changes * 1e6:.1f}" for at in range(3)),
            f"{peaks[name] / MEBIBYTE:.0f}",
        ]
        for name, runs in results.items()
    ]
    header = ["Worker", "Changes/s", "Of the faster connector", "With start-up"]
    header += ["Worker CPU", "Source CPU", "Broker CPU", "Peak MiB"]
    print_table(f"{title}: {changes:,} changes; CPU in µs per change", header, rows)
    for name in own:
        what = f"{title}, {name}"
        verdicts.at_least(f"{what}: rate against {rival}", rates[name] / rates[rival], 3)
        verdicts.at_most(f"{what}: peak memory against {rival}", peaks[name] / peaks[rival], 0.1)
