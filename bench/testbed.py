"""A source, a target, and the workers that are measured between them."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from bench import workload
from harness.copies import MongoCopy, SqliteCopy, split_batches
from harness.leafcutter import Leafcutter
from harness.process import Process
from harness.replica_set import ReplicaSet
from harness.server import Collection, Document

MONGODB, SQLITE = SINKS = ("MongoDB", "SQLite")
TIMEOUT_SECONDS = 1800
_OPLOG_MB = 16_384


@dataclass(frozen=True)
class Size:
    runs: int
    changes: int


@dataclass(frozen=True)
class Measurement:
    seconds: float
    worker_cpu_seconds: float
    source_cpu_seconds: float
    target_cpu_seconds: float
    peak_rss_bytes: int


class Testbed:
    def __init__(self, folder: Path, source: ReplicaSet, target: ReplicaSet) -> None:
        self.source = source
        self.target = target
        # Retryable writes would make a backlog several times slower to write.
        self.orders = source.connect(source.uri(retryWrites=False)).shop.orders
        self._folder = folder
        self._workers = 0

    def new_place(self) -> Path:
        """A folder for one worker, whose name is also that of its target database."""
        self._workers += 1
        folder = self._folder / f"worker{self._workers}"
        folder.mkdir()
        return folder

    def settle(self) -> tuple[float, float]:
        """Flushes what set-up left, so no worker pays for it. Returns the servers' CPU so far."""
        for replica_set in (self.source, self.target):
            replica_set.client.admin.command("fsync")
        return self.source.cpu_seconds, self.target.cpu_seconds

    def measurement(self, worker: Process, cpu_before: tuple[float, float]) -> Measurement:
        return Measurement(
            worker.elapsed_seconds,
            worker.cpu_seconds,
            self.source.cpu_seconds - cpu_before[0],
            self.target.cpu_seconds - cpu_before[1],
            worker.peak_rss_bytes,
        )


@contextmanager
def testbed(members: int = 1) -> Iterator[Testbed]:
    cache_gb = round(max(0.3, min(4, psutil.virtual_memory().total / 2**30 / 6 / members)), 1)
    with (
        tempfile.TemporaryDirectory(prefix="leafcutter-bench-") as folder,
        ReplicaSet(members, oplog_mb=_OPLOG_MB, cache_gb=cache_gb) as source,
        ReplicaSet(members, oplog_mb=_OPLOG_MB, cache_gb=cache_gb) as target,
    ):
        yield Testbed(Path(folder), source, target)


class Pipeline:
    """Leafcutter with default settings and two fields excluded, into a target of its own."""

    def __init__(
        self, bed: Testbed, sink: str, collections: str = "shop.orders", target_uri: str = ""
    ) -> None:
        self.name = f"Leafcutter into {sink}"
        self._bed = bed
        self._sink = sink
        self._place = bed.new_place()
        sinks: dict[str, Document] = {
            MONGODB: {
                "type": "mongodb",
                "uri": target_uri or bed.target.uri(),
                "target": f"{self._place.name}.{{collection}}",
            },
            SQLITE: {"type": "sqlite", "path": "copy.db"},
        }
        config = {
            "name": self._place.name,
            "source": {"uri": bed.source.uri()},
            "collections": {collections: {"exclude": workload.EXCLUDED}},
            "sinks": {"copy": sinks[sink]},
        }
        self.leafcutter = Leafcutter(self._place, config)

    def copy(self, collection: str = "orders") -> MongoCopy | SqliteCopy:
        if self._sink == SQLITE:
            return SqliteCopy(self._place / "copy.db", collection)
        return MongoCopy(self.in_target(collection))

    def in_target(self, collection: str = "orders") -> Collection:
        return self._bed.target.client[self._place.name][collection]

    def prepare(self) -> None:
        self.leafcutter.run_once(TIMEOUT_SECONDS)

    def drain(self) -> Measurement:
        return self.measure("run", "--once")

    def measure(self, *command: str) -> Measurement:
        """From the start of the process to its exit."""
        cpu_before = self._bed.settle()
        outcome = self.leafcutter.command(*command, timeout=TIMEOUT_SECONDS).expect(0)
        return self._bed.measurement(outcome.process, cpu_before)

    def discard(self) -> None:
        self._bed.target.client.drop_database(self._place.name)
        for file in self._place.glob("copy.db*"):
            file.unlink()


class Baseline:
    """baseline.js, which stops after `changes` events."""

    name = "Node baseline"

    def __init__(self, bed: Testbed, changes: int) -> None:
        self._bed = bed
        self._changes = changes
        self._place = bed.new_place()
        self._target = bed.target.client[self._place.name].orders

    def copy(self) -> MongoCopy:
        return MongoCopy(self._target)

    def prepare(self) -> None:
        kept = workload.without_excluded(self._bed.orders)
        workload.insert_raw(self._target, split_batches(kept))
        self._start_at = self._bed.source.now()

    def drain(self) -> Measurement:
        job = {
            "source": _describe(self._bed.source, self._bed.orders),
            "target": _describe(self._bed.target, self._target),
            "startAt": {"t": self._start_at.time, "i": self._start_at.inc},
            "changes": self._changes,
            "exclude": workload.EXCLUDED,
        }
        command = ["node", str(Path(__file__).with_name("baseline.js")), json.dumps(job)]
        output = self._place / "output.json"
        cpu_before = self._bed.settle()
        with Process(command, self._place / "node.log", output) as node:
            if node.wait(TIMEOUT_SECONDS):
                raise ChildProcessError(f"the baseline failed:\n{node.log}")
        own = json.loads(output.read_text())
        whole = self._bed.measurement(node, cpu_before)
        return replace(whole, seconds=own["seconds"], worker_cpu_seconds=own["cpu_seconds"])

    def discard(self) -> None:
        self._target.drop()


def _describe(replica_set: ReplicaSet, collection: Collection) -> Document:
    return {
        "uri": replica_set.uri(),
        "database": collection.database.name,
        "collection": collection.name,
    }
