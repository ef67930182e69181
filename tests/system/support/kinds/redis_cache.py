"""The Redis sink in `mode: set`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from harness.proxy import ByteProxy
from harness.redis_copy import MARKS, RedisCopy
from harness.redis_server import RedisServer
from harness.server import Document
from support.kind import Kind
from support.needs import REFUSALS
from support.sinks import Sink

_databases = count(1)


class RedisSink(Sink):
    """A database of its own on `server`."""

    def __init__(self, server: RedisServer, database: int = 0) -> None:
        self.server = server
        self.database = database
        self.client = server.client(database)
        self.url = server.url(database)
        self._proxy: ByteProxy | None = None
        self._cleanup = ExitStack()

    def proxy(self, **url_options: Any) -> ByteProxy:
        """Later settings() lead through it."""
        self._proxy = self._proxy or self._cleanup.enter_context(ByteProxy(self.server))
        self.url = self.server.url(self.database, address=self._proxy.address, **url_options)
        return self._proxy

    def settings(self, target: str = "{collection}") -> Document:
        return {"type": "redis", "url": self.url, "target": target}

    def copy(self, target: str, soft_deletes: bool = False) -> RedisCopy:
        return RedisCopy(self.client, target, soft_deletes)

    def documents(self, target: str) -> dict[Any, Document]:
        return {each["_id"]: each for each in self.copy(target).documents().values()}

    def put(self, target: str, document: Document) -> None:
        self.client.set(f"{target}:{document['_id']}", json.dumps(document, separators=(",", ":")))

    def remove(self, target: str, key: int) -> None:
        self.client.delete(f"{target}:{key}")

    def targets(self) -> set[str]:
        prefixes = {name.decode().partition(":")[0] for name in self.client.keys("*")}
        return (prefixes | {name.decode() for name in self.client.hkeys(MARKS)}) - {"_leafcutter"}

    def drop(self, target: str) -> None:
        with self.client.pipeline() as together:
            together.delete(*self.copy(target).names()).hdel(MARKS, target).execute()

    def wipe(self) -> None:
        self.client.flushdb()

    def make_stallable(self) -> None:
        self.proxy()

    def make_impatient(self) -> None:
        self.proxy(timeout_ms=1000)

    def stalled(self) -> AbstractContextManager[None]:
        assert self._proxy
        return self._proxy.losing_requests()

    def places_holding(self, text: str) -> list[str]:
        def contents(name: bytes) -> bytes:
            if self.client.type(name) == b"hash":
                return b"".join(part for pair in self.client.hgetall(name).items() for part in pair)
            return self.client.get(name) or b""

        return [
            repr(name) for name in self.client.keys("*") if text.encode() in name + contents(name)
        ]

    def close(self) -> None:
        self._cleanup.close()
        self.wipe()
        self.client.close()


@contextmanager
def shared_redis() -> Iterator[RedisServer]:
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(Path(folder), durable=False) as server,
    ):
        yield server


def _make(fixture, _name):
    return RedisSink(fixture("shared")(shared_redis), next(_databases))


KINDS = {"redis": Kind(_make, REFUSALS)}
