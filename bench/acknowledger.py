"""A stand-in for BigQuery's appends that only acknowledges, and Leafcutter as it writes there."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

from bench.checking import Expectation, Texts
from bench.pipeline import StartedPipeline
from bench.testbed import Measurement, Testbed
from harness.append_server import grpc_process
from harness.append_server_messages import Append
from harness.bigquery import PROJECT, BigQueryEmulator
from harness.process import Process
from harness.server import Document

# To fault in new pages would cost the receiver as much as all else that it does.
_KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
}


@dataclass(frozen=True)
class Acknowledger:
    name: str
    endpoint: dict[str, str]
    process: Process
    _connection: Connection

    def take(self) -> Iterator[Append]:
        """What has come since the last time."""
        self._connection.send(True)
        return iter(self._connection.recv, None)


@contextmanager
def acknowledger(emulator: BigQueryEmulator, delay_ms: int = 0) -> Iterator[Acknowledger]:
    """The `emulator` serves datasets and tables."""
    started = grpc_process("bench.acknowledger_main", str(delay_ms / 1000), **_KEEP_FREED_MEMORY)
    with started as (_, connection, process):
        endpoint = emulator.endpoint | {"grpc": connection.recv()}
        name = f"replies {delay_ms} ms late" if delay_ms else "replies at once"
        yield Acknowledger(name, endpoint, process, connection)


class BigQueryPipeline(StartedPipeline):
    """The receiver must get one row for each of the `changes`, and end with each document."""

    def __init__(
        self, bed: Testbed, receiver: Acknowledger, changes: int, collections: str = "shop.orders"
    ) -> None:
        self._receiver = receiver
        self._changes = changes
        self._latest: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self.bytes_sent = 0
        super().__init__(bed, "BigQuery", collections=collections)
        self.name += f", {receiver.name}"

    def prepare(self) -> None:
        super().prepare()
        self._take_rows()

    def drain(self) -> Measurement:
        before = self._receiver.process.cpu_seconds
        measurement = super().drain()
        return replace(measurement, target_cpu_seconds=self._receiver.process.cpu_seconds - before)

    def check(self, expectation: Expectation, collection: str = "orders") -> None:
        if self._changes:
            change_ids = self._take_rows()
            if not len(change_ids) == len(set(change_ids)) == self._changes:
                raise AssertionError(
                    f"{len(change_ids)} rows of {len(set(change_ids))} changes, not {self._changes}"
                )
            self._changes = 0
        latest = self._latest.pop(f"{collection}_changes")
        expectation.check(Texts({key: document for key, (_, document) in latest.items()}))

    def _take_rows(self) -> list[str]:
        """Returns their `change_id`s."""
        self.bytes_sent = 0
        change_ids = []
        for append in self._receiver.take():
            if append.breach:
                raise AssertionError(f"a request breaks the rule that {append.breach}")
            self.bytes_sent += append.size
            latest = self._latest[append.table]
            for row in append.rows:
                change_ids.append(row["change_id"])
                version = row["stamp"], row["document"]
                latest[row["_id"]] = max(version, latest.get(row["_id"], version))
        return change_ids

    def _entry(self, sink: str) -> Document:
        place = {"project": PROJECT, "dataset": self._place.name}
        return {"type": "bigquery", "endpoint": self._receiver.endpoint} | place
