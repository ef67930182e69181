"""Seeded random writes, with a secret planted in every field that the rules protect."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, Self

from bson import Decimal128, Int64
from pymongo.client_session import ClientSession
from pymongo.errors import DuplicateKeyError, PyMongoError

from harness.server import Collection, Document

SECRET = "PLANTED-SECRET"
HASH_KEY = "a key for tests"
# Under these rules, and HASH_KEY, no copy may hold SECRET.
RULES = {"exclude": ["password", "cards.pin", "address.street"], "hash": ["email"]}

Session = ClientSession | None
Operation = Callable[[Collection, Session], object]


class RandomWriter:
    """Writes step by step, or in the background for the length of a `with` block.

    It keeps to the newest `window` keys of each collection. So documents come to rest, and a
    later write cannot hide that an earlier one was lost. Keys are `first_key`, and so on upwards.
    """

    def __init__(
        self,
        collections: Sequence[Collection],
        seed: int,
        *,
        window: int = 50,
        first_key: int = 0,
        pause_seconds: float = 0.002,
        transactions: bool = True,
        tolerate_errors: bool = False,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._collections = collections
        self._random = random.Random(seed)
        self._window = window
        self._first_key = first_key
        self._next_keys = {collection.full_name: first_key for collection in collections}
        self._pause_seconds = pause_seconds
        self._transaction_share = 0.08 if transactions else 0
        self._tolerate_errors = tolerate_errors
        self._stopping = threading.Event()
        self._failure: Exception | None = None
        self._weights: dict[Operation, int] = {
            self._insert: 6,
            self._set: 6,
            self._unset: 2,
            self._push: 2,
            self._replace: 2,
            self._delete: 3,
            self._reinsert: 2,
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._write_until_stopped, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Returns when the last write has ended; raises what stopped the writer, if anything."""
        self._stopping.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    def populate(self, documents: int) -> None:
        """Inserts so many into each collection. `run` wants to find the paths that RULES name."""
        for collection in self._collections:
            collection.insert_many(self._new_document(collection) for _ in range(documents))

    def write(self, steps: int = 1) -> None:
        for _ in range(steps):
            try:
                if self._random.random() < self._transaction_share:
                    self._transaction()
                else:
                    self._one_operation(None)
            except DuplicateKeyError:
                self.counts["duplicate"] += 1
            except PyMongoError:
                if not self._tolerate_errors:
                    raise
                self.counts["interrupted"] += 1

    def _write_until_stopped(self) -> None:
        try:
            while not self._stopping.wait(self._pause_seconds):
                self.write()
        except Exception as failure:
            self._failure = failure

    def _one_operation(self, session: Session) -> None:
        (operation,) = self._random.choices(list(self._weights), list(self._weights.values()))
        operation(self._random.choice(self._collections), session)
        self.counts[operation.__name__.lstrip("_")] += 1

    def _transaction(self) -> None:
        with self._collections[0].database.client.start_session() as session:
            with session.start_transaction():
                for _ in range(self._random.randint(2, 8)):
                    self._one_operation(session)
                if self._random.random() < 0.15:
                    session.abort_transaction()
            self.counts["transaction"] += 1

    def _insert(self, collection: Collection, session: Session) -> None:
        documents = [self._new_document(collection) for _ in range(self._random.choice((1, 1, 4)))]
        collection.insert_many(documents, session=session)

    def _set(self, collection: Collection, session: Session) -> None:
        fresh = self._document()
        changes = {name: fresh[name] for name in self._random.sample(list(fresh), 2)}
        if "address" not in changes and self._random.random() < 0.3:
            changes["address.street"] = self._secret()
        self._update(collection, session, {"$set": changes})

    def _unset(self, collection: Collection, session: Session) -> None:
        path = self._random.choice(("note", "password", "address.city", "cards", "balance"))
        self._update(collection, session, {"$unset": {path: ""}})

    def _push(self, collection: Collection, session: Session) -> None:
        push = {"cards": {"$each": [self._card()], "$slice": -4}}
        self._update(collection, session, {"$push": push})

    def _replace(self, collection: Collection, session: Session) -> None:
        fields = self._random.sample(list(self._document().items()), 5)
        collection.replace_one(self._recent(collection), dict(fields), session=session)

    def _delete(self, collection: Collection, session: Session) -> None:
        collection.delete_one(self._recent(collection), session=session)

    def _reinsert(self, collection: Collection, session: Session) -> None:
        key = self._recent(collection)
        collection.delete_one(key, session=session)
        collection.insert_one(key | self._document(), session=session)

    def _update(self, collection: Collection, session: Session, update: Document) -> None:
        collection.update_one(self._recent(collection), update, session=session)

    def _recent(self, collection: Collection) -> Document:
        newest = self._next_keys[collection.full_name] - 1
        return {"_id": max(self._first_key, newest - self._random.randrange(self._window))}

    def _new_document(self, collection: Collection) -> Document:
        key = self._next_keys[collection.full_name]
        self._next_keys[collection.full_name] += 1
        return {"_id": key} | self._document()

    def _document(self) -> dict[str, Any]:
        number = self._random.randrange
        return {
            "status": self._random.choice(("draft", "open", "paid")),
            "email": f"{self._secret()}@example.com",
            "password": self._secret(),
            "visits": Int64(number(2**60)),
            "score": self._random.random(),
            "balance": Decimal128(f"{number(10_000)}.{number(100):02}"),
            "seen": datetime(2025, 1, 1) + timedelta(milliseconds=number(10**10)),
            "address": {"city": f"City {number(50)}", "street": self._secret()},
            "cards": [self._card() for _ in range(number(1, 3))],
            "note": 'é"\n' * number(20),
        }

    def _card(self) -> Document:
        return {"last4": self._random.randrange(10_000), "pin": self._secret()}

    def _secret(self) -> str:
        return f"{SECRET}-{self._random.randrange(10**6)}"
