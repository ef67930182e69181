"""The BigQuery emulator, and a small client of BigQuery's REST API."""

import http.client
import json
import os
import secrets
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness.ports import LOOPBACK, Port, accepts_connections
from harness.process import Process
from harness.service import Service

PROJECT = "test-project"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class BigQueryError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body[:2000]}")
        self.status = status


class BigQueryClient:
    """Talks to PROJECT on a loopback `port`."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.address = f"{LOOPBACK}:{port}"
        self.url = f"http://{self.address}"

    def call(self, method: str, path: str, body: Any = None, etag: str = "") -> Any:
        """`path` is below the project. Raises BigQueryError unless it succeeds."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | ({"If-Match": etag} if etag else {})
        with closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=120)) as connection:
            connection.request(method, f"/bigquery/v2/projects/{PROJECT}{path}", data, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        if reply.status >= 300:
            raise BigQueryError(reply.status, text)
        return json.loads(text or "null")

    def query(self, sql: str) -> list[dict[str, Any]]:
        """All rows, with values as Python has them. JSON stays text."""
        request = {"query": sql, "useLegacySql": False}
        page = self.call(
            "POST", "/queries", request | {"formatOptions": {"useInt64Timestamp": True}}
        )
        fields, rows = page.get("schema", {}).get("fields", []), page.get("rows", [])
        job = page["jobReference"]["jobId"]
        while token := page.get("pageToken"):
            options = f"pageToken={quote(token)}&formatOptions.useInt64Timestamp=true"
            page = self.call("GET", f"/queries/{job}?{options}")
            rows += page.get("rows", [])
        # Or the emulator would keep the result for ever.
        self.call("DELETE", f"/jobs/{job}/delete")
        return [_record(fields, row) for row in rows]

    def datasets(self) -> list[str]:
        listed = self.call("GET", "/datasets").get("datasets", [])
        return [each["datasetReference"]["datasetId"] for each in listed]

    def create_dataset(self, name: str = "") -> str:
        """Returns its name, which is a fresh one unless it is given."""
        name = name or f"data{secrets.token_hex(4)}"
        self.call("POST", "/datasets", {"datasetReference": {"datasetId": name}})
        return name

    def drop_dataset(self, name: str) -> None:
        if name in self.datasets():
            self.call("DELETE", f"/datasets/{name}?deleteContents=true")

    def tables(self, dataset: str) -> list[str]:
        """The sorted names, of views too. A dataset that is missing has none."""
        listed = self.call("GET", f"/datasets/{dataset}/tables").get("tables", [])
        return sorted(each["tableReference"]["tableId"] for each in listed)

    def table(self, dataset: str, name: str) -> dict[str, Any]:
        return dict(self.call("GET", _table_path(dataset, name)))

    def rows(self, dataset: str, table: str) -> list[dict[str, Any]]:
        # The emulator needs the alias for a view whose name has a space.
        return self.query(f"SELECT * FROM {path_of(dataset, table)} AS t")

    def tables_holding(self, text: str, dataset: str) -> list[str]:
        """In their rows or their definitions."""
        return [
            name
            for name in self.tables(dataset)
            if text in str((self.rows(dataset, name), self.table(dataset, name)))
        ]

    def create_table(self, dataset: str, name: str, columns: Mapping[str, str]) -> None:
        """`columns` gives the type of each."""
        fields = [{"name": column, "type": kind} for column, kind in columns.items()]
        self._create(dataset, name, {"schema": {"fields": fields}})

    def create_view(self, dataset: str, name: str, sql: str) -> None:
        self._create(dataset, name, {"view": {"query": sql, "useLegacySql": False}})

    def patch_table(self, dataset: str, name: str, changes: Mapping[str, Any]) -> None:
        self.call("PATCH", _table_path(dataset, name), changes)

    def drop_table(self, dataset: str, name: str) -> None:
        self.call("DELETE", _table_path(dataset, name))

    def insert(self, dataset: str, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """JSON goes in as text, and a time as ISO 8601 text."""
        body = {"rows": [{"json": row} for row in rows]}
        reply = self.call("POST", _table_path(dataset, table) + "/insertAll", body)
        if reply.get("insertErrors"):
            raise BigQueryError(200, json.dumps(reply["insertErrors"]))

    def _create(self, dataset: str, name: str, definition: dict[str, Any]) -> None:
        reference = {"projectId": PROJECT, "datasetId": dataset, "tableId": name}
        self.call("POST", f"/datasets/{dataset}/tables", {"tableReference": reference} | definition)


class BigQueryEmulator(BigQueryClient, Service):
    """`address` is for REST, and `grpc_address` for appends.

    It keeps its data from one start to the next if it is `durable`.
    """

    def __init__(self, *, durable: bool = False) -> None:
        Service.__init__(self)
        BigQueryClient.__init__(self, self._reserve_port().getsockname()[1])
        self.grpc = Port(self._reserve_port().getsockname()[1])
        self.grpc_port = self.grpc.port
        self.grpc_address = f"{LOOPBACK}:{self.grpc_port}"
        self.folder = self._temporary_folder()
        self._durable = durable

    @property
    def endpoint(self) -> dict[str, str]:
        """The value of a sink's `endpoint`."""
        return {"rest": self.address, "grpc": self.grpc_address}

    def start(self) -> None:
        settings = {
            "BQEMU_REST_HOST": LOOPBACK,
            "BQEMU_REST_PORT": str(self.port),
            "BQEMU_GRPC_HOST": LOOPBACK,
            "BQEMU_GRPC_PORT": str(self.grpc_port),
            "BQEMU_PERSISTENCE_MODE": "persistent" if self._durable else "ephemeral",
            "BQEMU_DATA_DIR": str(self.folder),
            "TMPDIR": str(self.folder),
        }
        # -P, or the modules beside the launcher would hide others of their names.
        launcher = Path(__file__).with_name("bigquery_launcher.py")
        self.process = Process(
            [os.environ["BIGQUERY_PYTHON"], "-P", launcher],
            self.folder / "server.log",
            folder=self.folder,
            environment=settings,
        )
        # It opens this port last.
        self._wait_until(lambda: accepts_connections(self.grpc_port))


def path_of(dataset: str, table: str) -> str:
    """For SQL."""
    return f"`{PROJECT}`.`{dataset}`.`{table}`"


def _table_path(dataset: str, name: str) -> str:
    return f"/datasets/{dataset}/tables/{quote(name, safe='')}"


def _record(fields: list[Any], row: Any) -> dict[str, Any]:
    cells = zip(fields, row["f"], strict=True)
    return {field["name"]: _value(field, cell["v"]) for field, cell in cells}


def _value(field: Any, value: Any) -> Any:
    if value is None:
        return None
    if field.get("mode") == "REPEATED":
        return [_value(field | {"mode": "NULLABLE"}, item["v"]) for item in value]
    match field["type"]:
        case "RECORD":
            return _record(field["fields"], value)
        case "INTEGER":
            return int(value)
        case "FLOAT":
            return float(value)
        case "NUMERIC" | "BIGNUMERIC":
            return Decimal(value)
        case "BOOLEAN":
            return value == "true"
        case "TIMESTAMP":
            return _EPOCH + timedelta(microseconds=int(value))
    return value
