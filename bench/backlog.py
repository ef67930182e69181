"""How fast each worker drains changes that were made while it was stopped."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import Protocol

from bench import workload
from bench.checking import Expectation
from bench.node import NodeWorker
from bench.pipeline import Pipeline
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import MONGODB, SQLITE, Measurement, Size, Testbed, testbed
from harness.server import Collection

# `run` refuses to exclude a field that it cannot find, so even inserts begin with some documents.
FIRST_DOCUMENTS = 100
_COSTS = ("Worker CPU", "Source CPU", "Target server CPU", "Peak MiB")

Results = dict[str, list[Measurement]]


class Worker(Protocol):
    name: str

    def prepare(self) -> None:
        """Takes what the source has before the backlog."""

    def drain(self) -> Measurement: ...

    def check(self, expectation: Expectation) -> None: ...

    def discard(self) -> None: ...


def inserts(size: Size, verdicts: Verdicts) -> None:
    def write(orders: Collection, count: int) -> None:
        workload.insert(orders, count, first=FIRST_DOCUMENTS)

    _race("Inserts", FIRST_DOCUMENTS, write, 5, size, verdicts)


def hot(size: Size, verdicts: Verdicts) -> None:
    _race("Updates to hot keys", size.changes, workload.update_hot_keys, 4, size, verdicts)


def uniform(size: Size, verdicts: Verdicts) -> None:
    _race("Updates to uniform keys", size.changes, workload.update_uniformly, 1.5, size, verdicts)


def _race(
    title: str,
    documents: int,
    write_backlog: Callable[[Collection, int], None],
    target_ratio: float,
    size: Size,
    verdicts: Verdicts,
) -> None:
    with testbed() as bed:
        workload.insert(bed.orders, documents)
        results = drain_in_turns(
            bed,
            lambda: [NodeWorker(bed, size.changes), Pipeline(bed, MONGODB), Pipeline(bed, SQLITE)],
            lambda: write_backlog(bed.orders, size.changes),
            size.runs,
        )
    print_rates(title, results, size.changes)
    node, mongodb, sqlite = results.values()
    verdicts.at_least(
        f"{title}: rate against the baseline", seconds(node) / seconds(mongodb), target_ratio
    )
    verdicts.at_most(f"{title}: worker CPU against the baseline", _cpu(mongodb) / _cpu(node), 0.1)
    verdicts.at_least(
        f"{title}: rate into SQLite against MongoDB", seconds(mongodb) / seconds(sqlite), 1
    )
    verdicts.within_memory(title, peak_rss_bytes(mongodb + sqlite))


def drain_in_turns(
    bed: Testbed,
    make_workers: Callable[[], list[Worker]],
    write_backlog: Callable[[], None],
    runs: int,
) -> Results:
    """One backlog serves all. Workers alternate, so that a noisy minute slows each of them."""
    results = defaultdict(list)
    workers = [worker for _ in range(runs) for worker in make_workers()]
    for worker in workers:
        worker.prepare()
    write_backlog()
    expectation = Expectation(bed.orders)
    for worker in workers:
        measurement = worker.drain()
        progress(f"  {worker.name}: {measurement.seconds:.2f} s")
        worker.check(expectation)
        worker.discard()
        results[worker.name].append(measurement)
    return results


def print_rates(title: str, results: Results, changes: int) -> None:
    print_table(
        f"{title}: {changes:,} changes; CPU in µs per change",
        ["Worker", "Changes/s", *_COSTS],
        [[name, *_cells(runs, changes)] for name, runs in results.items()],
    )


def compare_with_ceiling(
    title: str, results: Results, changes: int, target_ratio: float, verdicts: Verdicts
) -> None:
    ceiling = print_against_ceiling(title, results, changes)
    for name, runs in results.items():
        if runs[0].start_up_seconds:
            what = f"{title}, {name}"
            verdicts.at_least(
                f"{what}: rate against the baseline", ceiling / seconds(runs), target_ratio
            )
            verdicts.within_memory(what, peak_rss_bytes(runs))


def print_against_ceiling(title: str, results: Results, changes: int) -> float:
    """Returns the ceiling: the seconds of the fastest worker that has no process to start."""
    own = {name: runs for name, runs in results.items() if runs[0].start_up_seconds}
    ceiling = min(seconds(runs) for name, runs in results.items() if name not in own)
    rows = []
    for name, runs in results.items():
        rate, *costs = _cells(runs, changes)
        whole = median(run.seconds + run.start_up_seconds for run in runs)
        shares = [f"{ceiling / seconds(runs):.0%}", f"{ceiling / whole:.0%}" if name in own else ""]
        rows.append([name, rate, *shares, *costs])
    header = ["Worker", "Changes/s", "Of the best baseline", "With start-up", *_COSTS]
    print_table(f"{title}: {changes:,} changes; CPU in µs per change", header, rows)
    return ceiling


def seconds(runs: list[Measurement]) -> float:
    return median(run.seconds for run in runs)


def peak_rss_bytes(runs: list[Measurement]) -> int:
    return max(run.peak_rss_bytes for run in runs)


def _cells(runs: list[Measurement], changes: int) -> list[str]:
    cpu_seconds = (
        _cpu(runs),
        median(run.source_cpu_seconds for run in runs),
        median(run.target_cpu_seconds for run in runs),
    )
    return [
        with_spread([changes / run.seconds for run in runs], ",.0f"),
        *(f"{each / changes * 1e6:.1f}" if each else "" for each in cpu_seconds),
        f"{peak / MEBIBYTE:.0f}" if (peak := peak_rss_bytes(runs)) else "",
    ]


def _cpu(runs: list[Measurement]) -> float:
    return median(run.worker_cpu_seconds for run in runs)
