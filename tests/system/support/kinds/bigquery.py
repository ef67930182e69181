"""The BigQuery sink on an emulator, judged by its views."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from harness.bigquery import PROJECT, BigQueryEmulator, path_of
from harness.bigquery_copy import BigQueryCopy
from harness.proxy import ByteProxy
from harness.server import Document
from support.kind import Kind
from support.needs import REFUSALS, SWEPT_LOGS
from support.sinks import Sink

CHANGE_COLUMNS = {
    "_id": "STRING",
    "operation": "STRING",
    "source_time": "TIMESTAMP",
    "stamp": "STRING",
    "change_id": "STRING",
    "loaded_at": "TIMESTAMP",
    "provenance": "STRING",
    "document": "JSON",
    "update_description": "JSON",
    "document_before": "JSON",
    "details": "JSON",
}
_LOWEST_STAMP = f"{0:016}-{0:016}"


class BigQuerySink(Sink):
    """A dataset of its own. Its deletes are hard, as the shared tests expect, unless they say."""

    def __init__(self, emulator: BigQueryEmulator, dataset: str) -> None:
        self.emulator = emulator
        self.dataset = dataset
        self.options: Document = {"endpoint": emulator.endpoint, "deletes": "hard"}
        self._proxies: list[ByteProxy] = []
        self._cleanup = ExitStack()

    def settings(self, target: str = "{collection}") -> Document:
        place = {"project": PROJECT, "dataset": self.dataset, "target": target}
        return {"type": "bigquery"} | place | self.options

    def copy(self, target: str, soft_deletes: bool = False) -> BigQueryCopy:
        legal = re.sub(r"[^\w\- ]", "_", target)
        return BigQueryCopy(self.emulator, self.dataset, legal, soft_deletes)

    def changes(self, target: str) -> list[Document]:
        return self.copy(target).changes()

    def documents(self, target: str) -> dict[Any, Document]:
        return {
            row["_document"]["_id"]: row["_document"]
            | ({"deleted_at": row["deleted_at"]} if row.get("deleted_at") else {})
            for row in self.copy(target).rows()
        }

    def append(self, target: str, *rows: Document) -> None:
        """Takes rows in the form in which changes() gives them."""

        def spelt(column: str, value: Any) -> Any:
            if CHANGE_COLUMNS[column] == "JSON":
                return json.dumps(value)
            return value if isinstance(value, str) else value.isoformat()

        self.emulator.insert(
            self.dataset,
            self.copy(target).changes_table,
            [{name: spelt(name, v) for name, v in row.items() if v is not None} for row in rows],
        )

    def put(self, target: str, document: Document) -> None:
        changes = self.copy(target).changes_table
        if changes not in self.emulator.tables(self.dataset):
            self.create_dataset()
            self.emulator.create_table(self.dataset, changes, CHANGE_COLUMNS)
            everything = f"SELECT _id, document AS _document FROM {path_of(self.dataset, changes)}"
            self.emulator.create_view(self.dataset, target, everything)
        self.remove(target, document["_id"])
        times = dict.fromkeys(("source_time", "loaded_at"), "2020-01-01T00:00:00Z")
        about = {"operation": "insert", "stamp": _LOWEST_STAMP, "change_id": "theirs"}
        contents = {"_id": str(document["_id"]), "provenance": "exact", "document": document}
        self.append(target, times | about | contents)

    def remove(self, target: str, key: int) -> None:
        changes = path_of(self.dataset, self.copy(target).changes_table)
        self.emulator.query(f"DELETE FROM {changes} WHERE _id = '{key}'")

    def create_dataset(self) -> None:
        """Unless it is there."""
        if self.dataset not in self.emulator.datasets():
            self.emulator.create_dataset(self.dataset)

    def targets(self) -> set[str]:
        return {name.removesuffix("_changes") for name in self.emulator.tables(self.dataset)}

    def drop(self, target: str) -> None:
        for table in (target, self.copy(target).changes_table):
            self.emulator.drop_table(self.dataset, table)

    def wipe(self) -> None:
        self.emulator.drop_dataset(self.dataset)

    def make_stallable(self) -> None:
        if not self._proxies:
            ports = (self.emulator, self.emulator.grpc)
            self._proxies = [self._cleanup.enter_context(ByteProxy(port)) for port in ports]
        rest, grpc = self._proxies
        self.options["endpoint"] = {"rest": rest.address, "grpc": grpc.address}

    def make_impatient(self) -> None:
        self.make_stallable()
        self.options["timeout"] = "1500ms"

    @contextmanager
    def stalled(self) -> Iterator[None]:
        rest, grpc = self._proxies
        with rest.losing_requests(), grpc.losing_requests():
            yield

    def places_holding(self, text: str) -> list[str]:
        return self.emulator.tables_holding(text, self.dataset)

    def close(self) -> None:
        self._cleanup.close()
        self.wipe()


NOT_FOR = {
    **REFUSALS,
    **SWEPT_LOGS,
    "BigQuery's JSON does not tell 1 from 1.0": [
        "test_equal_value_of_another_type_is_a_difference"
    ],
}

QUICK = [
    "test_a_soft_delete_before_the_lookup_leaves_no_empty_row",
    "test_a_target_with_other_data_is_refused_and_left_as_it_is",
    "test_adopt_resyncs_other_data_in_place",
    "test_differences_are_reported_by_key_and_path_and_never_by_value",
    "test_ids_that_look_alike_keep_distinct_and_stable_keys",
]


def _make(fixture, name):
    return BigQuerySink(fixture("shared")(BigQueryEmulator), name)


KINDS = {"bigquery": Kind(_make, NOT_FOR, quick=QUICK)}
