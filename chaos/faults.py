"""The faults. Each returns once what it broke is up again, even if Leafcutter has not noticed."""

import contextlib
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from pymongo.errors import PyMongoError

from chaos.mirror import Mirror
from chaos.shop import ACCOUNTS, REGIONS
from chaos.sinks import TIMEOUT_MS
from harness.leafcutter import RESYNC_BEGUN
from harness.proxy import Proxy
from harness.replica_set import ReplicaSet
from harness.server import Document
from harness.sharded_cluster import ShardedCluster
from harness.waiting import wait_for

_WRITES = {"insert", "update", "delete", "commitTransaction"}


@dataclass(frozen=True)
class Fault:
    name: str
    weight: int
    inflict: Callable[[Random], None]
    is_slow: bool = False  # A short run leaves it out.


def kill_leafcutter(mirror: Mirror, random: Random) -> None:
    mirror.kill()
    time.sleep(random.uniform(0, 0.2))
    mirror.start()


def terminate_leafcutter(mirror: Mirror, _: Random) -> None:
    mirror.terminate()
    mirror.start()


def freeze_leafcutter(mirror: Mirror, random: Random) -> None:
    mirror.process.send_signal(signal.SIGSTOP)
    time.sleep(random.uniform(0.05, 0.4))
    mirror.process.send_signal(signal.SIGCONT)


def step_down(replica_sets: list[ReplicaSet], random: Random) -> None:
    random.choice(replica_sets).step_down()


def kill_member(replica_sets: list[ReplicaSet], random: Random) -> None:
    replica_set = random.choice(replica_sets)
    random.choice([replica_set.primary(), *replica_set.members]).restart()
    replica_set.wait_until_healthy()


def kill_mongos(cluster: ShardedCluster, _: Random) -> None:
    cluster.mongos.restart()


def cut(proxy: Proxy, _: Random) -> None:
    proxy.cut()


def stall_seconds(random: Random) -> float:
    outlasts_timeout = random.random() < 0.15
    return TIMEOUT_MS / 1000 + 0.3 if outlasts_timeout else random.uniform(0.05, 0.4)


def stall(proxy: Proxy, random: Random) -> None:
    proxy.stall()
    time.sleep(stall_seconds(random))
    proxy.resume()


def lose_replies(proxy: Proxy, random: Random) -> None:
    proxy.hold_replies()
    time.sleep(random.uniform(0.05, 0.2))
    proxy.cut()
    proxy.resume()


def deliver_write_late(mirror: Mirror, proxy: Proxy, random: Random) -> None:
    """Keeps a write back until its retry, and later changes, have been written."""
    passed_over = iter(range(random.randrange(6)))

    def chosen(command: Document) -> bool:
        return not _WRITES.isdisjoint(command) and next(passed_over, None) is None

    request = proxy.capture(chosen)
    request.wait()
    proxy.stop_capturing()
    proxy.cut()
    mirror.wait_for_delivery()
    with contextlib.suppress(ConnectionError):
        request.deliver()


def migrate_chunk(mirror: Mirror, cluster: ShardedCluster, random: Random) -> None:
    """Moves the chunk that is being written to."""
    collection = random.choice([mirror.shop.database.users, mirror.shop.database.orders])

    def moved() -> bool:
        newest = next(collection.find({}, {"_id": 1}).sort("_id", -1).limit(1))
        owner = cluster.owner(collection, newest)
        others = [shard for shard in cluster.shards if shard is not owner]
        cluster.move_chunk(collection.full_name, newest, random.choice(others))
        return True

    wait_for(moved, "a chunk to move", 120, tolerate=(PyMongoError,))


def change_shard_keys(mirror: Mirror, random: Random) -> None:
    """Each move is a delete on one shard and an insert on another, seen in either order."""
    accounts = mirror.shop.database.accounts

    def moved() -> bool:
        key = next(accounts.find({"_id": random.randrange(ACCOUNTS)}))
        accounts.update_one(key, {"$set": {"region": (key["region"] + 1) % REGIONS}})
        return True

    for _ in range(3):
        wait_for(moved, "a document to change shards", tolerate=(PyMongoError,))


def lose_history(mirror: Mirror, roll_oplog: Callable[[], None], _: Random) -> None:
    # The resync to come would mend an earlier loss, and so hide it.
    mirror.compare()
    mirror.kill()
    # Losing history during a resync is meant to halt, so let the last one finish.
    mirror.leafcutter.run_once()
    time.sleep(0.3)
    roll_oplog()
    mirror.allow_gap()
    mirror.start()
    mirror.process.wait_for_log(RESYNC_BEGUN)
