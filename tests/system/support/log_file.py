"""A pipeline from one database into JSON Lines files, and what those hold."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pymongo.database import Database

from harness.leafcutter import Leafcutter
from harness.leaks import files_holding
from harness.server import Document
from harness.traffic import HASH_KEY


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


class LogFile(Leafcutter):
    """Logs `db.users` into a sink named "log", unless set_up() says otherwise."""

    def __init__(self, folder: Path, source_uri: str, db: Database[Document]) -> None:
        super().__init__(folder, environment={"SOURCE_URI": source_uri})
        self.db = db
        self._seen: dict[str, int] = {}
        self.set_up()

    def set_up(
        self,
        collections: Mapping[str, Document] | None = None,
        source: Document | None = None,
        **sinks: Document,
    ) -> None:
        """Writes the file afresh. A sink is a file named after it, unless it has a `type`."""
        entries = collections or {"users": {}}
        self.configure(
            {
                "name": self.db.name,
                "source": {"uri": "${SOURCE_URI}"} | (source or {}),
                "collections": {f"{self.db.name}.{name}": each for name, each in entries.items()},
                "hash_key": HASH_KEY,
                "sinks": {
                    name: {"type": "jsonl", "path": f"{name}.jsonl"} | keys
                    for name, keys in (sinks or {"log": {}}).items()
                },
            }
        )

    def lines(self, sink: str = "log") -> list[str]:
        """The finished ones."""
        path = self.folder / f"{sink}.jsonl"
        content = path.read_bytes() if path.exists() else b""
        return [line.decode() for line in content.split(b"\n")[:-1]]

    def messages(self, sink: str = "log") -> list[Document]:
        return [json.loads(line, parse_constant=_refuse) for line in self.lines(sink)]

    def news(self, sink: str = "log") -> list[Document]:
        """The messages since the last call."""
        messages = self.messages(sink)
        first, self._seen[sink] = self._seen.get(sink, 0), len(messages)
        return messages[first:]

    def catch_up(self, sink: str = "log") -> list[Document]:
        self.run_once()
        return self.news(sink)

    def leaks(self, text: str) -> list[Path]:
        return files_holding(text, self.folder, ignore=(self.config_path,))


def outline(events: list[Document]) -> list[tuple[str, Any]]:
    """Each event's type, and the `_id` of its document if it has one."""
    return [(each["operationType"], each.get("documentKey", {}).get("_id")) for each in events]


def record_images(db: Database[Document], collection: str = "users") -> None:
    if collection not in db.list_collection_names():
        db.create_collection(collection)
    db.command("collMod", collection, changeStreamPreAndPostImages={"enabled": True})


def assert_ids_differ_and_stamps_rise(events: list[Document]) -> None:
    assert len({each["_id"]["_data"] for each in events}) == len(events)
    stamps = [each["meta"]["stamp"] for each in events]
    assert stamps == sorted(set(stamps))
