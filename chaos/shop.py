"""The source's collections, and the writes to them."""

from collections.abc import Callable

from bson import Timestamp
from pymongo import ReplaceOne
from pymongo.errors import PyMongoError

from harness.deployment import Deployment
from harness.history import History
from harness.naive_rules import Rules
from harness.server import Document
from harness.traffic import HASH_KEY, RULES, RandomWriter
from harness.waiting import wait_for

COLLECTIONS: dict[str, Document] = {
    "users": RULES,
    "orders": RULES | {"where": {"status": {"$ne": "draft"}}},
    "accounts": {},
    "files": {},
}
UNFILTERED = tuple(name for name, entry in COLLECTIONS.items() if "where" not in entry)
BEACONS = "accounts"
ACCOUNTS = 40
REGIONS = 2
MEMORY = "1MiB"
_FIRST_DOCUMENTS = 300
_FILES = 16
_FILE_BYTES = 32 * 1024


def rules_of(collection: str) -> Rules:
    return Rules(**COLLECTIONS[collection], hash_key=HASH_KEY)


class Shop:
    def __init__(self, source: Deployment, seed: int) -> None:
        self.database = source.connect(source.uri(w="majority")).shop
        self.writer = RandomWriter(
            [self.database.users, self.database.orders],
            seed,
            pause_seconds=0.01,
            tolerate_errors=True,
        )
        self.bursts = 0
        self._beacons = 0

    def populate(self) -> None:
        self.writer.populate(_FIRST_DOCUMENTS)
        self.database.accounts.insert_many(
            {"_id": n, "region": n % REGIONS} for n in range(ACCOUNTS)
        )
        self.burst()
        for name in UNFILTERED:
            self.database.command("collMod", name, changeStreamPreAndPostImages={"enabled": True})

    def burst(self) -> None:
        """Changes that, with their images, are as large as MEMORY."""
        self.bursts += 1
        file = {"version": self.bursts, "content": "x" * _FILE_BYTES}
        writes = [ReplaceOne({"_id": key}, file, upsert=True) for key in range(_FILES)]
        persist(lambda: self.database.files.bulk_write(writes))

    def write_beacon(self) -> tuple[int, Timestamp]:
        """A new document in BEACONS. Returns its `_id` and its time."""
        self._beacons += 1
        key = -self._beacons
        with self.database.client.start_session() as session:
            persist(
                lambda: self.database[BEACONS].replace_one(
                    {"_id": key, "region": 0}, {"region": 0}, upsert=True, session=session
                )
            )
            assert session.operation_time
            return key, session.operation_time

    def history_from_now(self) -> History:
        rules = {name: rules_of(name) for name in UNFILTERED}
        return wait_for(
            lambda: History(self.database, rules), "the source", tolerate=(PyMongoError,)
        )


def persist(action: Callable[[], object]) -> None:
    """Repeats it until the source has recovered enough to carry it out."""
    wait_for(lambda: [action()], "the source", 120, tolerate=(PyMongoError,))
