"""How fast each worker drains changes that were made while it was stopped."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

from bench import workload
from bench.checking import Expectation
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import MONGODB, SQLITE, Baseline, Measurement, Pipeline, Size, testbed
from harness.server import Collection

# `run` refuses to exclude a field that it cannot find, so even inserts begin with some documents.
FIRST_DOCUMENTS = 100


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
    results = _drain_in_turns(documents, write_backlog, size)
    print_table(
        f"{title}: {size.changes:,} changes; CPU in µs per change",
        ["Worker", "Changes/s", "Worker CPU", "Source CPU", "Target server CPU", "Peak MiB"],
        [[name, *_cells(runs, size.changes)] for name, runs in results.items()],
    )
    node, mongodb, sqlite = results.values()
    verdicts.at_least(
        f"{title}: rate against the baseline", _seconds(node) / _seconds(mongodb), target_ratio
    )
    verdicts.at_most(f"{title}: worker CPU against the baseline", _cpu(mongodb) / _cpu(node), 0.1)
    verdicts.at_least(
        f"{title}: rate into SQLite against MongoDB", _seconds(mongodb) / _seconds(sqlite), 1
    )
    verdicts.within_memory(title, max(run.peak_rss_bytes for run in mongodb + sqlite))


def _drain_in_turns(
    documents: int, write_backlog: Callable[[Collection, int], None], size: Size
) -> dict[str, list[Measurement]]:
    """One backlog serves all. Workers alternate, so that a noisy minute slows each of them."""
    results = defaultdict(list)
    with testbed() as bed:
        workload.insert(bed.orders, documents)
        workers: list[Baseline | Pipeline] = []
        for _ in range(size.runs):
            workers += Baseline(bed, size.changes), Pipeline(bed, MONGODB), Pipeline(bed, SQLITE)
        for worker in workers:
            worker.prepare()
        write_backlog(bed.orders, size.changes)
        expectation = Expectation(bed.orders)
        for worker in workers:
            measurement = worker.drain()
            progress(f"  {worker.name}: {measurement.seconds:.2f} s")
            expectation.check(worker.copy())
            worker.discard()
            results[worker.name].append(measurement)
    return results


def _cells(runs: list[Measurement], changes: int) -> list[str]:
    cpu_seconds = (
        _cpu(runs),
        median(run.source_cpu_seconds for run in runs),
        median(run.target_cpu_seconds for run in runs),
    )
    return [
        with_spread([changes / run.seconds for run in runs], ",.0f"),
        *(f"{seconds / changes * 1e6:.1f}" for seconds in cpu_seconds),
        f"{max(run.peak_rss_bytes for run in runs) / MEBIBYTE:.0f}",
    ]


def _seconds(runs: list[Measurement]) -> float:
    return median(run.seconds for run in runs)


def _cpu(runs: list[Measurement]) -> float:
    return median(run.worker_cpu_seconds for run in runs)
