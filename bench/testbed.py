"""A source and the servers that it is copied to, and what a worker costs them."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.opensearch import OpenSearch
from harness.process import Process
from harness.redis_server import RedisServer
from harness.replica_set import ReplicaSet
from harness.waiting import wait_for

MONGODB, SQLITE = DATABASES = ("MongoDB", "SQLite")
OPENSEARCH, REDIS, JSON_LINES = "OpenSearch", "Redis", "JSON Lines"
FOUR_SINKS = (MONGODB, OPENSEARCH, REDIS, JSON_LINES)
TIMEOUT_SECONDS = 1800
_OPLOG_MB = 16_384


@dataclass(frozen=True)
class Size:
    runs: int
    changes: int

    def share(self, part: float) -> int:
        return max(1, round(self.changes * part))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    worker_cpu_seconds: float
    source_cpu_seconds: float
    target_cpu_seconds: float
    source_reads: int
    source_bytes_sent: int
    peak_rss_bytes: int = 0
    start_up_seconds: float = 0  # Taken off `seconds`.


class Testbed:
    def __init__(
        self,
        folder: Path,
        source: ReplicaSet,
        target: ReplicaSet,
        redis: RedisServer,
        search: OpenSearch | None,
    ) -> None:
        self.source = source
        self.target = target
        self.redis = redis
        # Retryable writes would make a backlog several times slower to write.
        self.orders = source.connect(source.uri(retryWrites=False)).shop.orders
        self.workers = 0
        self._search = search
        self._folder = folder

    @property
    def search(self) -> OpenSearch:
        assert self._search, "this scenario was given no OpenSearch"
        return self._search

    def new_place(self) -> Path:
        """A folder for one worker, whose name is also that of its target database or index."""
        self.workers += 1
        folder = self._folder / f"worker{self.workers}"
        folder.mkdir()
        return folder

    def settle(self) -> None:
        """Flushes and merges what set-up left, so no worker pays for it."""
        for replica_set in (self.source, self.target):
            replica_set.client.admin.command("fsync")
        if self._search:
            self._search.call("POST", "/_refresh")
            self._search.call("POST", "/_flush")
            wait_for(lambda: not self._merges(), "OpenSearch to finish merging", TIMEOUT_SECONDS)

    def cpu_seconds_of(self, sinks: Iterable[str]) -> float:
        """Of their servers, so far."""
        by_sink = {MONGODB: self.target.cpu_seconds, REDIS: self.redis.process.cpu_seconds}
        if self._search:
            by_sink[OPENSEARCH] = self._search.process.cpu_seconds
        return sum(by_sink.get(sink, 0) for sink in sinks)

    def _merges(self) -> int:
        nodes = self.search.call("GET", "/_nodes/stats/indices/merge")["nodes"]
        return sum(node["indices"]["merges"]["current"] for node in nodes.values())


class Meter:
    """Settles the servers, and then counts what the source and those of `sinks` spend."""

    def __init__(self, bed: Testbed, *sinks: str) -> None:
        self._bed = bed
        self._sinks = sinks
        bed.settle()
        self._reads, self._bytes_sent = self._source_counters()
        self._source_cpu_seconds = bed.source.cpu_seconds
        self._target_cpu_seconds = bed.cpu_seconds_of(sinks)
        self._own_cpu_seconds = time.process_time()
        self._started_at = time.monotonic()

    def read(self, worker: Process | None = None) -> Measurement:
        """Without a `worker`, the work was this process's own."""
        return Measurement(
            worker.elapsed_seconds if worker else time.monotonic() - self._started_at,
            worker.cpu_seconds if worker else time.process_time() - self._own_cpu_seconds,
            self._bed.source.cpu_seconds - self._source_cpu_seconds,
            self._bed.cpu_seconds_of(self._sinks) - self._target_cpu_seconds,
            (counters := self._source_counters())[0] - self._reads,
            counters[1] - self._bytes_sent,
            worker.peak_rss_bytes if worker else 0,
        )

    def _source_counters(self) -> tuple[int, int]:
        status = self._bed.source.client.admin.command("serverStatus")
        commands = status["metrics"]["commands"]
        reads = sum(commands[name]["total"] for name in ("aggregate", "find", "getMore"))
        return reads, status["network"]["bytesOut"]


@contextmanager
def testbed(
    members: int = 1, search: OpenSearch | None = None, durable_redis: bool = False
) -> Iterator[Testbed]:
    cache_gb = round(max(0.3, min(4, psutil.virtual_memory().total / 2**30 / 6 / members)), 1)
    with (
        tempfile.TemporaryDirectory(prefix="leafcutter-bench-") as folder,
        ReplicaSet(members, oplog_mb=_OPLOG_MB, cache_gb=cache_gb) as source,
        ReplicaSet(members, oplog_mb=_OPLOG_MB, cache_gb=cache_gb) as target,
        RedisServer(
            Path(folder, "redis"),
            durable=durable_redis,
            options=("--auto-aof-rewrite-percentage", "0"),
        ) as redis,
    ):
        yield Testbed(Path(folder), source, target, redis, search)
    if search:
        search.drop("worker*")
