"""The logs under test, which must also hold every change in order."""

import base64
import json
import secrets
import shutil
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from chaos.shop import BEACONS, UNFILTERED
from chaos.sinks import TIMEOUT_MS, Sink
from harness.folded_log import FoldedLog
from harness.history import History
from harness.leafcutter import Leafcutter
from harness.receiver import Answer, Receiver, Request
from harness.server import Document


class Log(Sink):
    @abstractmethod
    def events(self) -> list[Document]:
        """All so far, in order."""

    @abstractmethod
    def check(self, history: History) -> int:
        """Returns the number of changes that it has compared."""

    def copy(self, collection: str) -> FoldedLog:
        return FoldedLog(self.events, collection)

    def has_beacon(self, key: int) -> bool:
        return any(
            event["ns"]["coll"] == BEACONS and event.get("documentKey", {}).get("_id") == key
            for event in reversed(self.events())
        )


def assert_none_repeated(events: list[Document]) -> None:
    counts = Counter(event["_id"]["_data"] for event in events)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise AssertionError(f"{len(repeated)} events are repeated, such as {repeated[0]}")


@contextmanager
def paused(leafcutter: Leafcutter, sink: Sink) -> Iterator[None]:
    leafcutter.command("pause", sink.name).expect(0)
    yield
    leafcutter.command("resume", sink.name).expect(0)


@dataclass
class _Tail:
    """Reads each line once, as `tail -f` does."""

    path: Path
    offset: int = 0
    events: list[Document] = field(default_factory=list)

    def read(self) -> list[Document]:
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self.offset)
                lines = file.read().split(b"\n")[:-1]
            self.offset += sum(len(line) + 1 for line in lines)
            self.events += map(json.loads, lines)
        return self.events


class AuditFile(Log):
    name = "audit"
    collections = UNFILTERED  # Images are refused beside `where`.

    def __init__(self, leafcutter: Leafcutter) -> None:
        self._leafcutter = leafcutter
        self._path = leafcutter.folder / "audit.jsonl"
        self._tails = [_Tail(self._path)]
        taken = [f"shop.{name}" for name in self.collections]
        super().__init__(
            {"type": "jsonl", "path": str(self._path), "images": "required", "collections": taken}
        )

    def events(self) -> list[Document]:
        return [event for tail in self._tails for event in tail.read()]

    def check(self, history: History) -> int:
        events = self.events()
        assert_none_repeated(events)
        return history.assert_logged(events, images=True)

    def stopped(self) -> AbstractContextManager[None]:
        return paused(self._leafcutter, self)

    def rotate(self, by_copying: bool) -> None:
        """As logrotate does with `notifempty`, and with `copytruncate` or `nocreate`."""
        if not self._path.exists() or not self._path.stat().st_size:
            return
        rotated = self._path.with_name(f"{self._path.name}.{len(self._tails)}")
        if by_copying:
            with self._path.open("r+b") as file:
                shutil.copyfile(self._path, rotated)
                file.truncate(0)
        else:
            self._path.rename(rotated)
        self._tails[-1].path = rotated
        self._tails.append(_Tail(self._path))


class Webhook(Log):
    """Its receiver checks signatures and drops repeats, as the manual advises."""

    name = "webhook"

    def __init__(self, receiver: Receiver) -> None:
        key = base64.b64encode(secrets.token_bytes(32)).decode()
        self._secret = f"whsec_{key}"
        settings = {"url": receiver.url, "secret": "${SECRET}", "timeout": f"{TIMEOUT_MS}ms"}
        super().__init__({"type": "webhook"} | settings, key, SECRET=self._secret)
        self._receiver = receiver
        self._events: dict[str, Document] = {}
        receiver.answer = self.store

    def store(self, request: Request) -> Answer:
        if not request.is_signed_with(self._secret):
            return Answer(410)  # Halts the sink, and so fails the run.
        for event in request.events:
            self._events.setdefault(event["_id"]["_data"], event)
        return Answer()

    def events(self) -> list[Document]:
        return list(self._events.values())

    def check(self, history: History) -> int:
        return history.assert_logged(self.events())

    def holds(self, text: str) -> bool:
        return any(
            text.encode() in request.body or text in str(request.headers)
            for request in list(self._receiver.requests)
        )

    @contextmanager
    def answering(self, answer: Callable[[Request], Answer | None]) -> Iterator[None]:
        self._receiver.answer = answer
        yield
        self._receiver.answer = self.store

    def stopped(self) -> AbstractContextManager[None]:
        return self.answering(lambda _: None)
