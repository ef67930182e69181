"""The mirrors under test: how each is set up, read back and taken away."""

import json
import secrets
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from chaos.shop import BEACONS, COLLECTIONS
from harness.copies import Copy, MongoCopy, SqliteCopy
from harness.leaks import collections_holding
from harness.opensearch import OpenSearch
from harness.proxy import ByteProxy
from harness.redis_copy import RedisCopy
from harness.redis_server import RedisServer
from harness.replica_set import ReplicaSet
from harness.search_copy import SearchCopy
from harness.server import Document

TIMEOUT_MS = 2000


class Sink(ABC):
    name: str
    collections = tuple(COLLECTIONS)
    needs: tuple["Sink", ...] = ()  # It gets nothing while one of these is stopped.

    def __init__(self, settings: Document, password: str | None = None, **environment: str) -> None:
        self.settings = settings
        self.password = password  # Reaches Leafcutter through `environment`, and must stay there.
        self.environment = environment

    @abstractmethod
    def copy(self, collection: str) -> Copy:
        """For the oracle."""

    def has_beacon(self, key: int) -> bool:
        return str(key) in self.copy(BEACONS).read()

    def holds(self, text: str) -> bool:
        """Anywhere but in Leafcutter's folder, which is searched as a whole."""
        return False

    @abstractmethod
    def stopped(self) -> AbstractContextManager[None]:
        """It takes nothing meanwhile, and is up again afterwards."""


class Mongo(Sink):
    name = "mongodb"

    def __init__(self, target: ReplicaSet, uri: str) -> None:
        password = target.login[1] if target.login else None
        super().__init__({"type": "mongodb", "uri": "${TARGET_URI}"}, password, TARGET_URI=uri)
        self._target = target

    def copy(self, collection: str) -> Copy:
        return MongoCopy(self._target.client.shop[collection])

    def has_beacon(self, key: int) -> bool:
        return bool(self._target.direct_client(self._target.primary()).shop[BEACONS].find_one(key))

    def holds(self, text: str) -> bool:
        return bool(collections_holding(text, self._target.client.shop, self._target.client.local))

    @contextmanager
    def stopped(self) -> Iterator[None]:
        for member in self._target.members:
            member.kill()
        yield
        for member in self._target.members:
            member.launch()
        for member in self._target.members:
            member.wait_until_listening()
        self._target.wait_until_healthy()


class Sqlite(Sink):
    name = "sqlite"

    def __init__(self, path: Path) -> None:
        super().__init__({"type": "sqlite", "path": str(path)})
        self._path = path

    def copy(self, collection: str) -> Copy:
        return SqliteCopy(self._path, collection)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with closing(sqlite3.connect(self._path, 120, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield


class Search(Sink):
    name = "opensearch"

    def __init__(self, server: OpenSearch, proxy: ByteProxy, prefix: str = "shop") -> None:
        access = {"url": f"http://{proxy.address}", "timeout": f"{TIMEOUT_MS}ms"}
        super().__init__({"type": "elasticsearch", "target": prefix + ".{collection}"} | access)
        self.proxy = proxy
        self.server = server
        self._prefix = prefix
        server.drop(f"{prefix}.*")

    def copy(self, collection: str) -> SearchCopy:
        return SearchCopy(self.server, f"{self._prefix}.{collection}")

    def has_beacon(self, key: int) -> bool:
        # Unlike a search, this needs no refresh.
        found = self.server.call("POST", f"/{self._prefix}.{BEACONS}/_mget", {"ids": [str(key)]})
        return bool(found["docs"][0].get("found"))

    def holds(self, text: str) -> bool:
        contents = [self.copy(name).sources() for name in self.collections]
        return text in json.dumps([contents, self.server.indexes(f"{self._prefix}.*")])

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.server.kill()
        yield
        self.server.restart()


class Cache(Sink):
    """Its server keeps only what the last snapshot holds."""

    name = "redis"

    def __init__(self, server: RedisServer, proxy: ByteProxy, password: str) -> None:
        url = server.url(address=proxy.address, timeout_ms=TIMEOUT_MS)
        super().__init__({"type": "redis", "url": "${REDIS_URL}"}, password, REDIS_URL=url)
        self.server = server
        self.proxy = proxy
        self.client = server.client()

    def copy(self, collection: str) -> Copy:
        return RedisCopy(self.client, f"shop.{collection}")

    def has_beacon(self, key: int) -> bool:
        return bool(self.client.exists(f"shop.{BEACONS}:{key}"))

    def holds(self, text: str) -> bool:
        names = self.client.keys("*")
        hashes = [self.client.hgetall(name) for name in self.client.scan_iter(_type="hash")]
        return text in str([names, self.client.mget(names), hashes])

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.client.save()
        self.server.kill()
        yield
        self.server.start()


@contextmanager
def running_cache(folder: Path) -> Iterator[Cache]:
    password = f"password-{secrets.token_hex(8)}"
    with (
        RedisServer(folder, durable=False, password=password) as server,
        ByteProxy(server) as proxy,
    ):
        yield Cache(server, proxy, password)
