"""Reads a BigQuery target's view back for the oracle."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness.bigquery import BigQueryClient, BigQueryError
from harness.copies import Contents
from harness.identity import key_of
from harness.plain_json import plain_document
from harness.raw_bson import id_of

_MARK = "leafcutter:"
_JSON_COLUMNS = ("document", "update_description", "document_before", "details")


@dataclass(frozen=True)
class BigQueryCopy:
    """With `soft_deletes`, rows that are marked as deleted count as absent."""

    server: BigQueryClient
    dataset: str
    target: str
    soft_deletes: bool = False

    def __str__(self) -> str:
        return f"BigQuery {self.dataset}.{self.target}"

    @property
    def changes_table(self) -> str:
        return f"{self.target}_changes"

    def rows(self) -> list[dict[str, Any]]:
        """Of the view, with `_document` parsed."""
        return self._select(self.target, ["_document"])

    def changes(self) -> list[dict[str, Any]]:
        """In the order of their stamps, with the JSON columns parsed."""
        return sorted(self._select(self.changes_table, _JSON_COLUMNS), key=lambda row: row["stamp"])

    def mark(self) -> dict[str, Any]:
        if not self._exists(self.changes_table):
            return {}
        lines = self.server.table(self.dataset, self.changes_table).get("description", "")
        marks = (line for line in lines.splitlines() if line.startswith(_MARK))
        return dict(json.loads(next(marks, "{}").removeprefix(_MARK)))

    def read(self) -> Contents:
        rows = self.rows()
        if len({row["_id"] for row in rows}) < len(rows):
            raise AssertionError(f"{self} has several rows for one key")
        return {
            row["_id"]: comparable(row["_document"])
            for row in rows
            if not (self.soft_deletes and row["deleted_at"])
        }

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        bare_type = self.mark().get("key_type", "")
        return {
            key_of(id_of(each), bare_type): comparable(plain_document(each)) for each in documents
        }

    def _exists(self, table: str) -> bool:
        return table in self.server.tables(self.dataset)

    def _select(self, table: str, json_columns: Iterable[str]) -> list[dict[str, Any]]:
        if not self._exists(table):
            return []
        try:
            rows = self.server.rows(self.dataset, table)
        except BigQueryError:
            if self._exists(self.changes_table):
                raise
            return []
        for row in rows:
            row |= {name: json.loads(row[name] or "null") for name in json_columns}
        return rows


def comparable(value: Any) -> str:
    """BigQuery's JSON keeps neither the order of fields nor the spelling of numbers."""
    return json.dumps(_without_spelling(value), sort_keys=True)


def _without_spelling(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_spelling(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_spelling(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
