"""Backlogs into OpenSearch, against ready-made bulk bodies and against the Node worker.

They are smaller than the others, since OpenSearch is several times slower.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench import backlog, workload
from bench.backlog import FIRST_DOCUMENTS, drain_in_turns
from bench.bulk import Index, Replay, leafcutter_layout
from bench.node import NodeWorker
from bench.pipeline import Pipeline, StartedPipeline
from bench.report import Verdicts, progress
from bench.testbed import OPENSEARCH, Size, testbed
from harness.opensearch import OpenSearch

_HEAP_MB = 2048
_IN_FLIGHT = (2, 4, 8)
_WARM_UP_ROUNDS = 3


@contextmanager
def warm_server(size: Size) -> Iterator[OpenSearch]:
    """It has had copies, updates and checks, so the JVM has compiled what the scenarios use."""
    started_at = time.monotonic()
    changes = size.share(0.3)
    with OpenSearch(heap_mb=_HEAP_MB, optimised=True) as server:
        with testbed(search=server) as bed:
            workload.insert(bed.orders, changes)
            drain_in_turns(
                bed,
                lambda: [Pipeline(bed, OPENSEARCH)],
                lambda: workload.update_hot_keys(bed.orders, changes),
                min(size.runs, _WARM_UP_ROUNDS),
            )
        progress(f"  OpenSearch is warm after {time.monotonic() - started_at:.0f} s")
        version = server.call("GET", "/")["version"]["number"]
        print(f"\nOpenSearch {version}: one node with a heap of {_HEAP_MB} MiB.", flush=True)
        yield server


def inserts(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    changes = size.share(0.3)
    with testbed(search=server) as bed:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        layout = leafcutter_layout(bed)
        results = drain_in_turns(
            bed,
            lambda: [
                *(Replay(bed, layout, in_flight) for in_flight in _IN_FLIGHT),
                StartedPipeline(bed, OPENSEARCH),
            ],
            lambda: workload.insert(bed.orders, changes, first=FIRST_DOCUMENTS),
            size.runs,
        )
    backlog.compare_with_ceiling("Inserts against bulk bodies", results, changes, 0.9, verdicts)


def hot(size: Size, verdicts: Verdicts, server: OpenSearch) -> None:
    changes = max(2 * FIRST_DOCUMENTS, size.share(0.5))
    with testbed(search=server) as bed:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        layout = leafcutter_layout(bed)
        workload.insert(bed.orders, changes - FIRST_DOCUMENTS, first=FIRST_DOCUMENTS)
        results = drain_in_turns(
            bed,
            lambda: [NodeWorker(bed, changes, Index(bed, layout)), Pipeline(bed, OPENSEARCH)],
            lambda: workload.update_hot_keys(bed.orders, changes),
            size.runs,
        )
    title = "Updates to hot keys, into OpenSearch"
    backlog.print_rates(title, results, changes)
    node, own = results.values()
    ratio = backlog.seconds(node) / backlog.seconds(own)
    verdicts.at_least(f"{title}: rate against the baseline", ratio, 4)
    verdicts.within_memory(title, backlog.peak_rss_bytes(own))
