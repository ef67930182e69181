"""The BigQuery sink, on an emulator that keeps its data through a kill."""

from collections.abc import Iterator
from contextlib import contextmanager

from chaos.shop import BEACONS
from chaos.sinks import TIMEOUT_MS, Sink
from harness.bigquery import PROJECT, BigQueryEmulator, path_of
from harness.bigquery_copy import BigQueryCopy
from harness.proxy import ByteProxy

_DATASET = "shop"


class Warehouse(Sink):
    name = "bigquery"

    def __init__(self, emulator: BigQueryEmulator, rest: ByteProxy, appends: ByteProxy) -> None:
        super().__init__(
            {
                "type": "bigquery",
                "project": PROJECT,
                "dataset": _DATASET,
                "endpoint": {"rest": rest.address, "grpc": appends.address},
                "timeout": f"{TIMEOUT_MS}ms",
                # Each append costs the emulator milliseconds.
                "batch": {"linger": "200ms"},
            }
        )
        self.rest_proxy = rest
        self.append_proxy = appends
        self._emulator = emulator

    def copy(self, collection: str) -> BigQueryCopy:
        return BigQueryCopy(self._emulator, _DATASET, collection, soft_deletes=True)

    def has_beacon(self, key: int) -> bool:
        table = self.copy(BEACONS).changes_table
        query = f"SELECT 1 FROM {path_of(_DATASET, table)} WHERE _id = '{key}'"
        return table in self._emulator.tables(_DATASET) and bool(self._emulator.query(query))

    def holds(self, text: str) -> bool:
        return bool(self._emulator.tables_holding(text, _DATASET))

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._emulator.kill()
        yield
        self._emulator.start()


@contextmanager
def running_warehouse() -> Iterator[Warehouse]:
    with (
        BigQueryEmulator(durable=True) as emulator,
        ByteProxy(emulator) as rest,
        ByteProxy(emulator.grpc) as appends,
    ):
        yield Warehouse(emulator, rest, appends)
