"""A pipeline from one database into one sink, and the oracle's verdict on it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pymongo.database import Database

from harness import oracle
from harness.leafcutter import Leafcutter
from harness.leaks import files_holding
from harness.naive_rules import Rules
from harness.process import Process
from harness.server import Document
from harness.traffic import HASH_KEY
from support.sinks import Sink

Entries = Mapping[str, Document]


class Mirror(Leafcutter):
    """Starts out mirroring every collection of `db` into a sink named "copy"."""

    def __init__(self, folder: Path, source_uri: str, db: Database[Document], sink: Sink) -> None:
        # Through a variable, so that a password or a proxy's port is not in the file.
        super().__init__(folder, environment={"SOURCE_URI": source_uri})
        self.db = db
        self.sink = sink
        self.worker: Process | None = None
        self.set_up()

    def set_up(
        self,
        collections: Entries | None = None,
        *,
        sink: Document | None = None,
        source: Document | None = None,
        more_sinks: Entries | None = None,
        **top_level: Any,
    ) -> None:
        """Writes the file afresh. `collections` go without their database's name."""
        self._collections = collections or {"*": {}}
        self._soft_deletes = (sink or {}).get("deletes") == "soft"
        self.configure(
            {
                "name": self.db.name,
                "source": {"uri": "${SOURCE_URI}"} | (source or {}),
                "collections": self.qualified(self._collections),
                "hash_key": HASH_KEY,
                "sinks": {"copy": self.sink.settings() | (sink or {}), **(more_sinks or {})},
            }
            | top_level
        )

    def qualified(self, collections: Entries) -> Document:
        return {f"{self.db.name}.{name}": rules for name, rules in collections.items()}

    def start(self, timeout: float = 60) -> Process:
        self.worker = super().start(timeout)
        return self.worker

    def rules(self, collection: str) -> list[Rules]:
        return [
            Rules(**entry, hash_key=HASH_KEY)
            for pattern, entry in self._collections.items()
            if fnmatchcase(collection, pattern)
        ]

    def wait_until_equal(self, *collections: str, timeout: float = 60) -> None:
        """The copy equals the source after the file's rules, before the worker exits."""
        assert collections
        for name in collections:
            copy = self.sink.copy(name, self._soft_deletes)
            oracle.wait_until_equal(
                self.db[name], copy, *self.rules(name), timeout=timeout, worker=self.worker
            )

    def assert_equal(self, *collections: str) -> None:
        self.wait_until_equal(*collections, timeout=0)

    def leaks(self, text: str) -> list[str]:
        """Every log, output, state file and target that holds the text."""
        files = files_holding(text, self.folder, ignore=(self.config_path,))
        return [*map(str, files), *self.sink.places_holding(text)]
