"""Peak memory when changes arrive faster than they can leave."""

import time

from bench import workload
from bench.backlog import FIRST_DOCUMENTS
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.report import Verdicts
from bench.testbed import DATABASES, MONGODB, TIMEOUT_SECONDS, Size, testbed
from harness.process import Process
from harness.proxy import Proxy
from harness.waiting import wait_for


def stalled(size: Size, verdicts: Verdicts) -> None:
    """The sink takes nothing while the whole backlog is written, and then recovers."""
    with testbed() as bed, Proxy(bed.target.primary()) as proxy:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        through_proxy = {MONGODB: {"uri": bed.target.direct_uri(proxy.address)}}
        pipeline = Pipeline(bed, MONGODB, keys=through_proxy)
        pipeline.prepare()
        with pipeline.leafcutter.start() as run:
            proxy.stall()
            workload.insert(bed.orders, size.changes, first=FIRST_DOCUMENTS)
            wait_until_idle(run)
            proxy.resume()
            wait_for(
                lambda: (
                    pipeline.in_target().estimated_document_count()
                    == FIRST_DOCUMENTS + size.changes
                ),
                "the sink to catch up",
                TIMEOUT_SECONDS,
            )
            run.terminate()
        pipeline.check(Expectation(bed.orders))
        verdicts.within_memory(f"{size.changes:,} inserts, sink stalled", run.peak_rss_bytes)


def tenfold(size: Size, verdicts: Verdicts) -> None:
    changes = 10 * size.changes
    with testbed() as bed:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        pipelines = [Pipeline(bed, sink) for sink in DATABASES]
        for pipeline in pipelines:
            pipeline.prepare()
        workload.insert(bed.orders, changes, first=FIRST_DOCUMENTS)
        expectation = Expectation(bed.orders)
        for sink, pipeline in zip(DATABASES, pipelines, strict=True):
            drained = pipeline.drain()
            pipeline.check(expectation)
            verdicts.within_memory(
                f"{changes:,} inserts into {sink} at {changes / drained.seconds:,.0f}/s",
                drained.peak_rss_bytes,
            )


def wait_until_idle(run: Process) -> None:
    """It has then read all that it is going to."""

    def idle() -> bool:
        before = run.cpu_seconds
        time.sleep(2)
        return run.cpu_seconds - before < 0.05

    wait_for(idle, "Leafcutter to stop reading")
