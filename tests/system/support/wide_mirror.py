"""One process that writes to every kind of sink, for faults too slow to repeat for each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pymongo.database import Database

from harness import oracle
from harness.server import Document
from support.mirror import Entries, Mirror
from support.sinks import Sink


class WideMirror(Mirror):
    def __init__(
        self, folder: Path, source_uri: str, db: Database[Document], sinks: Mapping[str, Sink]
    ) -> None:
        (_, first), *others = sinks.items()
        self._others = dict(others)
        super().__init__(folder, source_uri, db, first)

    def add_sink(self, name: str, sink: Sink) -> None:
        """From the next set_up() on."""
        self._others[name] = sink

    def set_up(self, collections: Entries | None = None, **top_level: Any) -> None:
        more_sinks = {name: sink.settings() for name, sink in self._others.items()}
        super().set_up(collections, more_sinks=more_sinks, **top_level)

    def wait_until_equal(self, *collections: str, timeout: float = 60) -> None:
        super().wait_until_equal(*collections, timeout=timeout)
        for name in collections:
            for copy in (sink.copy(name) for sink in self._others.values()):
                oracle.wait_until_equal(
                    self.db[name], copy, *self.rules(name), timeout=timeout, worker=self.worker
                )

    def leaks(self, text: str) -> list[str]:
        places = (sink.places_holding(text) for sink in self._others.values())
        return [*super().leaks(text), *(place for each in places for place in each)]
