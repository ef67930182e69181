"""Fills collections, and catches their copy half way."""

import re
from collections.abc import Iterable

from harness.proxy import Proxy
from harness.server import Collection, Document
from harness.waiting import wait_for
from support.commands import reads_chunk

# With this much memory, fill_with_many_chunks() makes dozens of chunks.
LITTLE_MEMORY = "1MiB"
_MANY = 2000


def fill(collection: Collection, keys: Iterable[int] = range(10), **fields: object) -> None:
    collection.insert_many({"_id": key, "n": key} | fields for key in keys)


def fill_with_many_chunks(collection: Collection) -> None:
    fill(collection, range(_MANY), padding="x" * 1000)


class HeldCopy:
    """Holds the next copy of fill_with_many_chunks() half way, until `proxy` resumes."""

    def __init__(self, proxy: Proxy) -> None:
        self._commands = proxy.record()
        self._seen_before_the_hold = 0
        proxy.hold_replies(self._is_in_second_half)

    def wait(self) -> None:
        wait_for(lambda: any(map(self._is_in_second_half, self._commands)), "half of the copy")
        self._seen_before_the_hold = len(self._commands)

    def went_on_without_starting_over(self) -> bool:
        later = list(filter(reads_chunk, self._commands[self._seen_before_the_hold :]))
        return bool(later) and all("min" in chunk for chunk in later)

    @staticmethod
    def _is_in_second_half(command: Document) -> bool:
        return reads_chunk(command) and command.get("min", {"_id": 0})["_id"] >= _MANY // 2


def resyncs_in(log: str) -> dict[tuple[str, str], str]:
    """The reason for each, by sink and by collection without its database."""
    found = re.findall(r"sink (\S+): resync of \w+\.(\S+), because (.*)", log)
    return {(sink, collection): reason for sink, collection, reason in found}
