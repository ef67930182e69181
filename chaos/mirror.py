"""The pipeline under test: Leafcutter, the writes that it must carry, and the checks on both."""

import time
from pathlib import Path
from typing import Self

from pymongo.errors import PyMongoError

from harness.copies import MongoCopy, SqliteCopy
from harness.deployment import Deployment
from harness.leafcutter import RESYNC_BEGUN, STARTED, Leafcutter
from harness.leaks import collections_holding, files_holding
from harness.naive_rules import Rules
from harness.oracle import wait_until_equal
from harness.replica_set import ReplicaSet
from harness.server import Document
from harness.traffic import HASH_KEY, RULES, SECRET, RandomWriter
from harness.waiting import wait_for

COLLECTIONS: dict[str, Document] = {
    "users": RULES,
    "orders": RULES | {"where": {"status": {"$ne": "draft"}}},
    "accounts": {},
}
ACCOUNTS = 40
REGIONS = 2
_FIRST_DOCUMENTS = 1500
_PATIENCE_SECONDS = 120


class Mirror:
    """From `source` into `target` and SQLite. Leafcutter reaches the servers by the two URIs."""

    def __init__(
        self, folder: Path, seed: int, source: Deployment, target: ReplicaSet, uris: tuple[str, str]
    ) -> None:
        self.database = source.connect(source.uri(w="majority")).shop
        self.comparisons = 0
        self.has_lost_history = False
        self.slowest_delivery_seconds = 0.0
        self._target = target
        self._sqlite_path = folder / "copy.db"
        self._secrets = [SECRET, *(each.login[1] for each in (source, target) if each.login)]
        self._beacons = 0
        self.writer = RandomWriter(
            [self.database.users, self.database.orders],
            seed,
            pause_seconds=0.01,
            tolerate_errors=True,
        )
        config = {
            "source": {"uri": "${SOURCE_URI}"},
            "collections": {f"shop.{name}": rules for name, rules in COLLECTIONS.items()},
            "hash_key": HASH_KEY,
            "sinks": {
                "mongodb": {"type": "mongodb", "uri": "${TARGET_URI}"},
                "sqlite": {"type": "sqlite", "path": self._sqlite_path.name},
            },
        }
        self.leafcutter = Leafcutter(folder, config, {"SOURCE_URI": uris[0], "TARGET_URI": uris[1]})

    def __enter__(self) -> Self:
        self.writer.populate(_FIRST_DOCUMENTS)
        self.database.accounts.insert_many(
            {"_id": n, "region": n % REGIONS} for n in range(ACCOUNTS)
        )
        self.writer.start()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self.leafcutter:
            self.writer.stop()

    def start(self) -> None:
        """Does not wait, so that the next fault may strike while it starts."""
        self.process = self.leafcutter.spawn("run")

    def kill(self) -> None:
        self.check_alive()
        self.process.kill()

    def terminate(self) -> None:
        self.process.wait_for_log(STARTED, _PATIENCE_SECONDS)
        self.check_alive()
        if status := self.process.terminate():
            raise AssertionError(f"exit status {status} after SIGTERM:\n{self.process.log}")

    def check_alive(self) -> None:
        if not self.process.running:
            raise AssertionError(
                f"Leafcutter exited by itself, with {self.process.status}:\n{self.process.log}"
            )

    def wait_for_delivery(self) -> None:
        """Returns once a new write has reached both sinks."""
        self._beacons += 1
        key = -self._beacons
        wait_for(
            lambda: self.database.accounts.replace_one(
                {"_id": key, "region": 0}, {"region": 0}, upsert=True
            ),
            "the source to take a write",
            tolerate=(PyMongoError,),
        )
        in_sqlite = SqliteCopy(self._sqlite_path, "accounts")

        def arrived() -> bool:
            self.check_alive()
            in_mongodb = self._target.direct_client(self._target.primary()).shop.accounts
            return bool(in_mongodb.find_one(key)) and str(key) in dict(in_sqlite.rows())

        written_at = time.monotonic()
        wait_for(arrived, "a write to reach both sinks", _PATIENCE_SECONDS, (PyMongoError,))
        seconds = time.monotonic() - written_at
        self.slowest_delivery_seconds = max(self.slowest_delivery_seconds, seconds)

    def compare(self) -> None:
        """Pauses the writes until both copies equal the source."""
        self.writer.stop()
        self.wait_for_delivery()
        for name, entry in COLLECTIONS.items():
            for copy in (
                MongoCopy(self._target.client.shop[name]),
                SqliteCopy(self._sqlite_path, name),
            ):
                wait_until_equal(
                    self.database[name],
                    copy,
                    Rules(**entry, hash_key=HASH_KEY),
                    timeout=_PATIENCE_SECONDS,
                    worker=self.process,
                )
        self._check_resyncs()
        self.comparisons += 1
        self.writer.start()

    def _check_resyncs(self) -> None:
        """One that no roll-over called for could have mended a loss before a comparison saw it."""
        for line in self.leafcutter.logs.splitlines():
            if RESYNC_BEGUN in line and not (self.has_lost_history and "oplog" in line):
                raise AssertionError(f"a resync without cause: {line}")

    def search_for_secrets(self) -> None:
        """In SQLite's files, the state, the logs, and the target's collections and oplog."""
        if not collections_holding(SECRET, self.database):
            raise AssertionError("the search misses the secret in the source, so proves nothing")
        client = self._target.client
        for secret in self._secrets:
            places = [
                *files_holding(secret, self.leafcutter.folder),
                *collections_holding(secret, client.shop, client.local),
            ]
            if places:
                raise AssertionError(f'"{secret}" is in {", ".join(map(str, places))}')
