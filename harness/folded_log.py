"""A log's events, folded into the latest state that a reader of them would hold."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.copies import Contents
from harness.plain_json import plain_document
from harness.server import Document


def whole_lines(path: Path) -> list[Document]:
    """Without a last line that is still being written. A file that does not exist has none."""
    content = path.read_bytes() if path.exists() else b""
    return [json.loads(line) for line in content.split(b"\n")[:-1]]


@dataclass(frozen=True)
class FoldedLog:
    """`events` gives all so far, in the format `event` and as plain JSON."""

    events: Callable[[], Iterable[Document]]
    collection: str

    def __str__(self) -> str:
        return f"the log of {self.collection}"

    def documents(self) -> list[Document]:
        latest: dict[str, Document] = {}
        for event in self.events():
            if event["ns"]["coll"] != self.collection:
                continue
            if event["operationType"] in ("drop", "rename", "resync"):
                latest.clear()
            elif event["operationType"] == "delete":
                latest.pop(_key(event["documentKey"]), None)
            # An update has none if the document was gone by the lookup; its delete follows.
            elif event["fullDocument"] is not None:
                latest[_key(event["documentKey"])] = event["fullDocument"]
        return list(latest.values())

    def read(self) -> Contents:
        return _by_key(self.documents())

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        return _by_key(map(plain_document, documents))


def _key(document: Document) -> str:
    return json.dumps(document["_id"])


def _by_key(documents: Iterable[Document]) -> Contents:
    return {_key(document): json.dumps(document) for document in documents}
