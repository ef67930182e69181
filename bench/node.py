"""Runs baseline.js, which stops after a given number of events."""

import json
from dataclasses import replace
from pathlib import Path

from bench import workload
from bench.bulk import Index
from bench.checking import Expectation
from bench.testbed import MONGODB, OPENSEARCH, TIMEOUT_SECONDS, Measurement, Meter, Testbed
from harness.copies import MongoCopy, split_batches
from harness.process import Process
from harness.replica_set import ReplicaSet
from harness.server import Collection, Document


class NodeWorker:
    """Into MongoDB, unless it is given an `index`."""

    name = "Node baseline"

    def __init__(self, bed: Testbed, changes: int, index: Index | None = None) -> None:
        self._bed = bed
        self._changes = changes
        self._index = index
        self._place = bed.new_place()
        self._collection = bed.target.client[self._place.name].orders

    def prepare(self) -> None:
        if self._index:
            self._index.create()
        else:
            kept = workload.without_excluded(self._bed.orders)
            workload.insert_raw(self._collection, split_batches(kept))
        self._start_at = self._bed.source.now()

    def drain(self) -> Measurement:
        job = {
            "source": _describe(self._bed.source, self._bed.orders),
            "target": {"url": self._bed.search.url, "index": self._index.name}
            if self._index
            else _describe(self._bed.target, self._collection),
            "startAt": {"t": self._start_at.time, "i": self._start_at.inc},
            "changes": self._changes,
            "exclude": workload.EXCLUDED,
        }
        command = ["node", str(Path(__file__).with_name("baseline.js")), json.dumps(job)]
        output = self._place / "output.json"
        meter = Meter(self._bed, OPENSEARCH if self._index else MONGODB)
        with Process(command, self._place / "node.log", output) as node:
            if node.wait(TIMEOUT_SECONDS):
                raise ChildProcessError(f"the baseline failed:\n{node.log}")
        own = json.loads(output.read_text())
        whole = meter.read(node)
        return replace(whole, seconds=own["seconds"], worker_cpu_seconds=own["cpu_seconds"])

    def check(self, expectation: Expectation) -> None:
        expectation.check(self._index.copy if self._index else MongoCopy(self._collection))

    def discard(self) -> None:
        (self._index or self._collection).drop()


def _describe(replica_set: ReplicaSet, collection: Collection) -> Document:
    return {
        "uri": replica_set.uri(),
        "database": collection.database.name,
        "collection": collection.name,
    }
