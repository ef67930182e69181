"""What four sinks in one process cost the source, against one."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from statistics import median

from bench import workload
from bench.backlog import FIRST_DOCUMENTS, Results, drain_in_turns
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.probes import Probe, probes
from bench.report import MEBIBYTE, Verdicts, print_table, progress, with_spread
from bench.testbed import FOUR_SINKS, MONGODB, Measurement, Meter, Size, Testbed, testbed
from harness.opensearch import OpenSearch
from harness.waiting import wait_for

_TICKS_PER_SECOND = 50
_CHANGES_PER_TICK = 20
_LIVE_RATE = _TICKS_PER_SECOND * _CHANGES_PER_TICK
_IDLE_SECONDS = 4
_MOST_CPU = 1.1


def four(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    _drain(size, verdicts, server)
    _follow(size, verdicts, server)


def _drain(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    changes = 2 * size.share(0.15)
    with testbed(search=server) as bed:
        mixture = _mixture(bed, size)
        results = drain_in_turns(
            bed, lambda: [*_pipelines(bed)], lambda: mixture.write(changes), size.runs
        )
        meter = Meter(bed)
        time.sleep(_IDLE_SECONDS)
        idle = meter.read()

    def idle_cpu_seconds(run: Measurement) -> float:
        return idle.source_cpu_seconds / idle.seconds * run.seconds

    title = f"Draining {changes:,} inserts and updates"
    _report(title, results, changes, "idling", idle_cpu_seconds, verdicts)


def _follow(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    """The writer alone takes turns with the pipelines, and its cost is taken off theirs."""
    ticks = size.share(0.05 / _CHANGES_PER_TICK)
    alone = []
    results = defaultdict(list)
    with testbed(search=server) as bed:
        mixture = _mixture(bed, size)
        pipelines = _pipelines(bed)
        for _ in range(size.runs):
            alone.append(_write_live(bed, mixture, ticks, {}))
            for pipeline in pipelines:
                pipeline.prepare()
                with pipeline.leafcutter.start() as run, probes(bed, pipeline) as sinks:
                    results[pipeline.name].append(_write_live(bed, mixture, ticks, sinks))
                    run.terminate()
                progress(f"  {pipeline.name}: {results[pipeline.name][-1].seconds:.2f} s")
        expectation = Expectation(bed.orders)
        for pipeline in pipelines:
            pipeline.prepare()
            pipeline.check(expectation)
    writer_cpu_seconds = median(run.source_cpu_seconds for run in alone)
    changes = ticks * _CHANGES_PER_TICK
    title = f"Following {changes:,} inserts and updates at {_LIVE_RATE:,}/s"
    _report(title, results, changes, "the writer", lambda _: writer_cpu_seconds, verdicts)


def _mixture(bed: Testbed, size: Size) -> workload.Mixture:
    return workload.Mixture(bed.orders, max(FIRST_DOCUMENTS, size.share(0.05)))


def _pipelines(bed: Testbed) -> list[Pipeline]:
    return [Pipeline(bed, MONGODB), Pipeline(bed, *FOUR_SINKS)]


def _write_live(
    bed: Testbed, mixture: workload.Mixture, ticks: int, sinks: Mapping[str, Probe]
) -> Measurement:
    """Until each sink has the last write."""
    meter = Meter(bed)
    for _ in itertools.islice(workload.ticks(_TICKS_PER_SECOND), ticks):
        mixture.write(_CHANGES_PER_TICK)
    for sink, has in sinks.items():
        last = workload.id_of(mixture.documents - 1)
        wait_for(partial(has, last), f"the last write to reach {sink}", interval=0.01)
    return meter.read()


def _report(
    title: str,
    results: Results,
    changes: int,
    other_work: str,
    its_cpu_seconds: Callable[[Measurement], float],
    verdicts: Verdicts,
) -> None:
    rows = []
    own = []
    for name, runs in results.items():
        whole = [run.source_cpu_seconds / changes * 1e6 for run in runs]
        net = [(run.source_cpu_seconds - its_cpu_seconds(run)) / changes * 1e6 for run in runs]
        own.append(median(net))
        rows.append(
            [
                name,
                with_spread([changes / run.seconds for run in runs], ",.0f"),
                with_spread(whole, ".1f"),
                with_spread(net, ".1f"),
                f"{median(run.source_reads for run in runs):,.0f}",
                f"{median(run.source_bytes_sent for run in runs) / MEBIBYTE:.1f}",
            ]
        )
    header = ["Worker", "Changes/s", "Source CPU", f"Less {other_work}", "Reads", "MiB sent"]
    print_table(f"{title}: the source's work; CPU in µs per change", header, rows)
    one, all_four = own
    ratio = all_four / one if one > 0 else float("nan")
    verdicts.at_most(f"{title}: source CPU for four sinks against one", ratio, _MOST_CPU)
