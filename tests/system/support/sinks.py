"""What the tests need of a sink, and the MongoDB and SQLite sinks in that form."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from harness.copies import Copy, MongoCopy, SqliteCopy
from harness.deployment import Deployment, Standalone
from harness.leaks import collections_holding
from harness.proxy import Proxy
from harness.server import Document

IMPATIENT = {"socketTimeoutMS": 1500, "connectTimeoutMS": 1500, "serverSelectionTimeoutMS": 1500}


class Sink(ABC):
    """One test's own destination. Targets are named after their collections.

    A kind that lacks one of the optional methods rules out its tests: see support/needs.py.
    """

    @abstractmethod
    def settings(self, target: str = "{collection}") -> Document:
        """Its entry under `sinks`."""

    @abstractmethod
    def copy(self, target: str, soft_deletes: bool = False) -> Copy:
        """For the oracle."""

    @abstractmethod
    def documents(self, target: str) -> dict[Any, Document]:
        """Decoded, by `_id`, with `deleted_at` where that is set."""

    def put(self, target: str, document: Document) -> None:
        """Writes as another program would, and creates the target if need be."""
        raise NotImplementedError

    def remove(self, target: str, key: int) -> None:
        """Deletes as another program would."""
        raise NotImplementedError

    def targets(self) -> set[str]:
        """Without Leafcutter's own bookkeeping."""
        raise NotImplementedError

    def drop(self, target: str) -> None:
        """Removes a whole target, as its owner might."""
        raise NotImplementedError

    def wipe(self) -> None:
        """Removes every target, and Leafcutter's bookkeeping too."""
        raise NotImplementedError

    def refuse_bad_documents(self, target: str) -> None:
        """Makes an existing target refuse documents that have a field named `bad`."""
        raise NotImplementedError

    def accept_all_documents(self, target: str) -> None:
        """Undoes refuse_bad_documents()."""
        raise NotImplementedError

    @abstractmethod
    def stalled(self) -> AbstractContextManager[None]:
        """No write takes effect or is answered meanwhile. Needs an earlier make_stallable()."""

    def make_stallable(self) -> None:  # noqa: B027 (most sinks need no preparation)
        """Call it before settings()."""

    def make_impatient(self) -> None:
        """Like make_stallable(), and a stalled write soon times out."""
        self.make_stallable()

    def places_holding(self, text: str) -> list[str]:
        """Where the text is stored, other than in files of the test's folder."""
        return []

    def close(self) -> None:  # noqa: B027 (most sinks leave only files)
        """Removes what the test left."""


class MongoSink(Sink):
    """A database of its own on `deployment`."""

    def __init__(self, deployment: Deployment, database: str) -> None:
        self.deployment = deployment
        self.database = deployment.client[database]
        self.uri = deployment.uri()
        self._proxy: Proxy | None = None
        self._cleanup = ExitStack()

    @property
    def has_transactions(self) -> bool:
        return not isinstance(self.deployment, Standalone)

    def proxy(self, **uri_options: Any) -> Proxy:
        """Later settings() lead through it."""
        if not self._proxy:
            deployment: Any = self.deployment
            server = deployment.primary() if self.has_transactions else deployment.server
            self._proxy = self._cleanup.enter_context(Proxy(server))
        self.uri = self.deployment.direct_uri(self._proxy.address, **uri_options)
        return self._proxy

    def settings(self, target: str = "{collection}") -> Document:
        return {"type": "mongodb", "uri": self.uri, "target": f"{self.database.name}.{target}"}

    def copy(self, target: str, soft_deletes: bool = False) -> MongoCopy:
        return MongoCopy(self.database[target], soft_deletes)

    def documents(self, target: str) -> dict[Any, Document]:
        return {document["_id"]: document for document in self.database[target].find()}

    def put(self, target: str, document: Document) -> None:
        self.database[target].replace_one({"_id": document["_id"]}, document, upsert=True)

    def remove(self, target: str, key: int) -> None:
        self.database[target].delete_one({"_id": key})

    def targets(self) -> set[str]:
        return set(self.database.list_collection_names()) - {"_leafcutter"}

    def drop(self, target: str) -> None:
        self.database.drop_collection(target)

    def wipe(self) -> None:
        self.deployment.client.drop_database(self.database.name)

    def refuse_bad_documents(self, target: str) -> None:
        self.database.command("collMod", target, validator={"bad": {"$exists": False}})

    def accept_all_documents(self, target: str) -> None:
        self.database.command("collMod", target, validator={})

    def make_stallable(self) -> None:
        self.proxy()

    def make_impatient(self) -> None:
        self.proxy(**IMPATIENT)

    def stalled(self) -> AbstractContextManager[None]:
        assert self._proxy
        return self._proxy.losing_requests()

    def places_holding(self, text: str) -> list[str]:
        return collections_holding(text, self.database)

    def close(self) -> None:
        self._cleanup.close()
        if self.has_transactions:
            self._abort_transactions()
        self.wipe()

    def _abort_transactions(self) -> None:
        # One that a killed process left open would hold up the drop for a minute.
        admin = self.deployment.client.admin
        open_ones = [{"$currentOp": {}}, {"$match": {"transaction": {"$exists": True}}}]
        if sessions := [{"id": each["lsid"]["id"]} for each in admin.aggregate(open_ones)]:
            admin.command("killSessions", sessions)


class SqliteSink(Sink):
    def __init__(self, path: Path) -> None:
        self.path = path

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        with closing(sqlite3.connect(self.path, 60, isolation_level=None)) as database:
            return database.execute(sql, parameters).fetchall()

    def settings(self, target: str = "{collection}") -> Document:
        return {"type": "sqlite", "path": str(self.path), "target": target}

    def copy(self, target: str, soft_deletes: bool = False) -> SqliteCopy:
        return SqliteCopy(self.path, target, soft_deletes)

    def documents(self, target: str) -> dict[Any, Document]:
        copy = self.copy(target)
        by_key = {key: json.loads(text) for key, text in copy.rows()}
        if by_key and ("deleted_at",) in copy.query(
            "SELECT name FROM pragma_table_info(?)", [target]
        ):
            marked = f'SELECT id, deleted_at FROM "{target}" WHERE deleted_at IS NOT NULL'
            for key, time in copy.query(marked):
                by_key.get(key, {})["deleted_at"] = time
        return {document["_id"]: document for document in by_key.values()}

    def put(self, target: str, document: Document) -> None:
        self.execute(f'CREATE TABLE IF NOT EXISTS "{target}" (id TEXT PRIMARY KEY, doc TEXT)')
        row = str(document["_id"]), json.dumps(document, separators=(",", ":"))
        self.execute(f'INSERT OR REPLACE INTO "{target}" (id, doc) VALUES (?, ?)', *row)

    def remove(self, target: str, key: int) -> None:
        self.execute(f'DELETE FROM "{target}" WHERE id = ?', str(key))

    def targets(self) -> set[str]:
        tables = self.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return {name for (name,) in tables if not name.startswith("_leafcutter")}

    def drop(self, target: str) -> None:
        self.execute(f'DROP TABLE "{target}"')

    def wipe(self) -> None:
        for file in sorted(self.path.parent.glob(f"{self.path.name}*"), reverse=True):
            file.unlink()

    def refuse_bad_documents(self, target: str) -> None:
        for event in ("INSERT", "UPDATE"):
            self.execute(
                f'CREATE TRIGGER "{target}_{event}" BEFORE {event} ON "{target}"'
                " WHEN json_type(NEW.doc, '$.bad') IS NOT NULL"
                " BEGIN SELECT RAISE(ABORT, 'a bad document'); END"
            )

    def accept_all_documents(self, target: str) -> None:
        for event in ("INSERT", "UPDATE"):
            self.execute(f'DROP TRIGGER "{target}_{event}"')

    @contextmanager
    def stalled(self) -> Iterator[None]:
        with closing(sqlite3.connect(self.path, 60, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield
