"""BigQuery's sink against the bare change stream, its memory, and the bytes that it sends."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import bson

from bench import workload
from bench.acknowledger import Acknowledger, BigQueryPipeline, acknowledger
from bench.backlog import FIRST_DOCUMENTS, drain_in_turns, print_against_ceiling, seconds
from bench.checking import Expectation
from bench.memory import wait_until_idle
from bench.report import MEBIBYTE, Verdicts, print_table, progress
from bench.stream import bare_readers
from bench.testbed import Size, Testbed, testbed
from harness.bigquery import BigQueryEmulator
from harness.server import Collection

_DELAY_MS = 50
_COLLECTIONS = 100
_INSERTS_PER_TURN = 10


@dataclass(frozen=True)
class Shape:
    name: str
    changes: int
    write: Callable[[list[Collection], int], None]
    documents: int = FIRST_DOCUMENTS  # In each collection, before the changes.
    collections: int = 1


@contextmanager
def _servers() -> Iterator[tuple[Testbed, Acknowledger, Acknowledger]]:
    with (
        testbed() as bed,
        BigQueryEmulator() as emulator,
        acknowledger(emulator) as prompt,
        acknowledger(emulator, _DELAY_MS) as late,
    ):
        yield bed, prompt, late


def bigquery(size: Size, verdicts: Verdicts) -> None:
    changes = 2 * size.changes
    with _servers() as (bed, *receivers):
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        results = drain_in_turns(
            bed,
            lambda: [
                *bare_readers(bed, changes),
                *(BigQueryPipeline(bed, receiver, changes) for receiver in receivers),
            ],
            lambda: workload.insert(bed.orders, changes, first=FIRST_DOCUMENTS),
            size.runs,
        )
        stalled_peak = _peak_while_stalled(bed, receivers[0], size.changes)
    ceiling = print_against_ceiling("BigQuery against the bare stream", results, changes)
    *_, prompt, late = results.values()
    verdicts.at_least("BigQuery: rate against the bare stream", ceiling / seconds(prompt), 0.8)
    what = f"BigQuery: rate with replies {_DELAY_MS} ms late against at once"
    verdicts.at_least(what, seconds(prompt) / seconds(late), 0.5)
    verdicts.within_memory("BigQuery", max(run.peak_rss_bytes for run in prompt + late))
    verdicts.within_memory(f"BigQuery, {size.changes:,} inserts, stalled", stalled_peak)


def _peak_while_stalled(bed: Testbed, receiver: Acknowledger, changes: int) -> int:
    """The receiver is frozen while the whole backlog is written, and then recovers."""
    bed.orders.drop()
    workload.insert(bed.orders, FIRST_DOCUMENTS)
    pipeline = BigQueryPipeline(bed, receiver, changes)
    pipeline.prepare()
    with pipeline.leafcutter.start() as run:
        receiver.process.send_signal(signal.SIGSTOP)
        workload.insert(bed.orders, changes, first=FIRST_DOCUMENTS)
        wait_until_idle(run)
        receiver.process.send_signal(signal.SIGCONT)
        wait_until_idle(run)
        run.terminate()
    pipeline.check(Expectation(bed.orders))
    return run.peak_rss_bytes


def shapes(size: Size, verdicts: Verdicts) -> None:
    count = size.changes
    rows = []
    with _servers() as (bed, *receivers):
        for shape in (
            Shape("Inserts", count, _insert),
            Shape("Updates to uniform keys", count, _update, documents=count),
            Shape("Inserts of 50 bytes", count, partial(_insert_padded, 20)),
            Shape("Inserts of 100 kB", size.share(0.02), partial(_insert_padded, 100_000)),
            Shape("Inserts of 2 MB", size.share(0.001), partial(_insert_padded, 2_000_000)),
            Shape(f"Inserts into {_COLLECTIONS} collections", count, _insert, 1, _COLLECTIONS),
        ):
            rows.append(
                [shape.name, f"{shape.changes:,}", *_drain(bed, shape, receivers, verdicts)]
            )
    rates = [f"Changes/s, {receiver.name}" for receiver in receivers]
    header = ["Changes", "Number", *rates, "Worker CPU", "Peak MiB", "Bytes sent per change"]
    print_table("BigQuery, by kind of change: CPU in µs per change", header, rows)


def _drain(
    bed: Testbed, shape: Shape, receivers: list[Acknowledger], verdicts: Verdicts
) -> list[str]:
    shop = bed.orders.database
    collections = [shop[f"orders_{number}"] for number in range(shape.collections)]
    for collection in collections:
        workload.insert(collection, shape.documents)
    pipelines = [BigQueryPipeline(bed, each, shape.changes, "shop.orders_*") for each in receivers]
    for pipeline in pipelines:
        pipeline.prepare()
    shape.write(collections, shape.changes)
    expected = {collection.name: Expectation(collection) for collection in collections}
    runs = []
    for pipeline in pipelines:
        runs.append(pipeline.drain())
        progress(f"  {shape.name}, {pipeline.name}: {runs[-1].seconds:.2f} s")
        for name, expectation in expected.items():
            pipeline.check(expectation, name)
        pipeline.discard()
    shop.client.drop_database(shop.name)
    peak = max(run.peak_rss_bytes for run in runs)
    verdicts.within_memory(f"BigQuery: {shape.name}", peak)
    return [
        *(f"{shape.changes / run.seconds:,.0f}" for run in runs),
        f"{runs[0].worker_cpu_seconds / shape.changes * 1e6:,.1f}",
        f"{peak / MEBIBYTE:.0f}",
        f"{pipelines[0].bytes_sent / shape.changes:,.0f}",
    ]


def _insert(collections: list[Collection], count: int) -> None:
    """Several take turns, so that each batch has rows for every table."""
    step = count if len(collections) == 1 else _INSERTS_PER_TURN
    for turn, done in enumerate(range(0, count, step)):
        collection = collections[turn % len(collections)]
        workload.insert(collection, min(step, count - done), first=FIRST_DOCUMENTS + done)


def _update(collections: list[Collection], count: int) -> None:
    workload.update_uniformly(collections[0], count)


def _insert_padded(length: int, collections: list[Collection], count: int) -> None:
    ids = map(workload.id_of, range(FIRST_DOCUMENTS, FIRST_DOCUMENTS + count))
    documents = (bson.encode({"_id": each, "pad": "x" * length}) for each in ids)
    workload.insert_raw(collections[0], documents)
