"""A small sharded cluster: one mongos, and a config server and shards of one member each."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bson import MinKey

from harness.deployment import Deployment
from harness.replica_set import AMPLE_OPLOG_MB, ReplicaSet
from harness.server import Collection, Document, Server

# Otherwise a range cannot move back to a shard for a quarter of an hour.
_SHARD_OPTIONS = ("--shardsvr", "--setParameter", "orphanCleanupDelaySecs=0")


class ShardedCluster(Deployment):
    """The balancer is off, so chunks move only when asked. `options` go to the shards."""

    mongos: Server

    def __init__(
        self, shards: int = 2, *, oplog_mb: int = AMPLE_OPLOG_MB, options: Sequence[str] = ()
    ):
        super().__init__()
        self.config_server = ReplicaSet(config_server=True)
        self.shards = [
            ReplicaSet(oplog_mb=oplog_mb, options=[*_SHARD_OPTIONS, *options])
            for _ in range(shards)
        ]

    def shard_collection(self, namespace: str, key: str, split_at: Sequence[Any] = ()) -> None:
        """Shards by ranges of the field `key`, and deals the chunks out among the shards."""
        database, collection = namespace.split(".", 1)
        self.client[database][collection].create_index(key)
        self.client.admin.command("shardCollection", namespace, key={key: 1})
        for n, bound in enumerate(split_at, start=1):
            self.client.admin.command("split", namespace, middle={key: bound})
            self.move_chunk(namespace, {key: bound}, self.shards[n % len(self.shards)])
        if split_at:
            self.move_chunk(namespace, {key: MinKey()}, self.shards[0])

    def move_chunk(self, namespace: str, containing: Document, to: ReplicaSet) -> None:
        self.client.admin.command(
            "moveChunk", namespace, find=containing, to=to.name, _waitForDelete=True
        )

    def owner(self, collection: Collection, key: Document) -> ReplicaSet:
        """The shard to which that value of the shard key belongs."""
        (plan,) = collection.find(key).explain()["queryPlanner"]["winningPlan"]["shards"]
        return next(shard for shard in self.shards if shard.name == plan["shardName"])

    def roll_oplog(self) -> None:
        """Returns once no stream can be resumed from before the call."""
        for shard in self.shards:
            shard.roll_oplog()

    def _start(self) -> None:
        replica_sets = [self.config_server, *self.shards]
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._cleanup.enter_context, replica_sets))
        options = ["--configdb", _seed_list(self.config_server)]
        self.mongos = self._launch("mongos", "mongos", options)
        self._entrances = [self.mongos]
        with self._first_client(self.mongos) as client:
            for shard in self.shards:
                client.admin.command("addShard", _seed_list(shard), name=shard.name)
            client.admin.command("balancerStop")


def _seed_list(replica_set: ReplicaSet) -> str:
    return f"{replica_set.name}/{replica_set.members[0].address}"
