"""The first copy, `verify` and `resync`: their speed, and how they grow with the data."""

from itertools import pairwise
from statistics import median

from bench import workload
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import DATABASES, Measurement, Size, Testbed, testbed

_COPY = "first copy"
_COMMANDS = {_COPY: ("run", "--once"), "verify": ("verify",), "resync": ("resync",)}
_DOCUMENTS_PER_COLLECTION = 100
# A peak moves by about this much from one run to the next.
_FLAT = 1.25


def copy(size: Size, verdicts: Verdicts) -> None:
    results: dict[str, list[dict[str, Measurement]]] = {sink: [] for sink in DATABASES}
    with testbed() as bed:
        workload.insert(bed.orders, size.changes)
        expected = {"orders": Expectation(bed.orders)}
        for sink in DATABASES * size.runs:
            results[sink].append(_copy_verify_resync(bed, sink, "shop.orders", expected))
    rows = []
    for sink, runs in results.items():
        rates = {step: [size.changes / run[step].seconds for run in runs] for step in _COMMANDS}
        rows.append([sink, *(with_spread(each, ",.0f") for each in rates.values())])
        copy_rate = median(rates.pop(_COPY))
        for step, each in rates.items():
            what = f"{sink}: rate of {step} against the first copy"
            verdicts.at_least(what, median(each) / copy_rate, 1)
    title = f"An unchanged collection of {size.changes:,} documents: documents/s"
    print_table(title, ["Sink", *_COMMANDS], rows)


def documents(size: Size, verdicts: Verdicts) -> None:
    few, many = counts = (2 * size.changes, 20 * size.changes)
    results = {}
    with testbed() as bed:
        for before, count in pairwise((0, *counts)):
            workload.insert(bed.orders, count - before, first=before)
            expected = {"orders": Expectation(bed.orders)}
            for sink in DATABASES:
                results[sink, count] = _copy_verify_resync(bed, sink, "shop.orders", expected)
    _print_growth("documents", results)
    for sink in DATABASES:
        for step in _COMMANDS:
            verdicts.at_most(
                f"{sink}, {step}: peak memory at {many:,} documents against {few:,}",
                results[sink, many][step].peak_rss_bytes / results[sink, few][step].peak_rss_bytes,
                _FLAT,
            )


def collections(size: Size, verdicts: Verdicts) -> None:
    """10, 100 and 1,000 of them at the default size."""
    most = max(100, size.changes // _DOCUMENTS_PER_COLLECTION)
    counts = (most // 100, most // 10, most)
    results = {}
    expected = {}
    with testbed() as bed:
        for before, count in pairwise((0, *counts)):
            for number in range(before, count):
                collection = bed.orders.database[f"orders_{number}"]
                workload.insert(collection, _DOCUMENTS_PER_COLLECTION)
                expected[collection.name] = Expectation(collection)
            for sink in DATABASES:
                results[sink, count] = _copy_verify_resync(bed, sink, "shop.orders_*", expected)
    _print_growth(f"collections of {_DOCUMENTS_PER_COLLECTION} documents", results)
    for sink in DATABASES:
        seconds = {n: sum(step.seconds for step in results[sink, n].values()) for n in counts}
        for few, many in pairwise(counts):
            what = f"{sink}: time for {many:,} collections against {few:,}"
            verdicts.at_most(what, seconds[many] / seconds[few], many / few)


def _copy_verify_resync(
    bed: Testbed, sink: str, pattern: str, expected: dict[str, Expectation]
) -> dict[str, Measurement]:
    pipeline = Pipeline(bed, sink, collections=pattern)
    results = {}
    for step, command in _COMMANDS.items():
        results[step] = pipeline.measure(*command)
        progress(f"  {sink}, {step}: {results[step].seconds:.2f} s")
    for name, expectation in expected.items():
        pipeline.check(expectation, name)
    pipeline.discard()
    return results


def _print_growth(unit: str, results: dict[tuple[str, int], dict[str, Measurement]]) -> None:
    def cell(step: Measurement) -> str:
        return f"{step.seconds:.2f} s, {step.peak_rss_bytes / MEBIBYTE:.0f} MiB"

    rows = [
        [sink, f"{count:,}", *map(cell, steps.values())]
        for (sink, count), steps in sorted(results.items())
    ]
    print_table(f"More {unit}: time and peak memory", ["Sink", "Number", *_COMMANDS], rows)
