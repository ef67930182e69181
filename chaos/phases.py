"""The two arrangements of servers, and which faults suit each.

A proxy fronts a single server, and elections need several. So one phase has the proxy before the
target and three members in the source, and the other has it the other way round.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from chaos import faults
from chaos.faults import Fault
from chaos.mirror import Mirror, running_mirror
from chaos.sink_faults import stop
from chaos.sinks import TIMEOUT_MS, Mongo
from harness.opensearch import OpenSearch
from harness.proxy import Proxy
from harness.replica_set import ReplicaSet
from harness.sharded_cluster import ShardedCluster

# Minutes of the writer's traffic, so that the oplog rolls over only when it is meant to.
_OPLOG_MB = 12
_ELECTION_TIMEOUT_MS = 1000
# A transaction that a fault has orphaned would block the random writer for a minute.
_SOURCE_OPTIONS = ("--setParameter", "transactionLifetimeLimitSeconds=3")
_TIMEOUTS: dict[str, Any] = {"socketTimeoutMS": TIMEOUT_MS, "connectTimeoutMS": TIMEOUT_MS}

Stage = tuple[Mirror, list[Fault]]


@contextmanager
def replica_set_source(folder: Path, seed: int, search: OpenSearch) -> Iterator[Stage]:
    with (
        ReplicaSet(
            3,
            oplog_mb=_OPLOG_MB,
            options=_SOURCE_OPTIONS,
            election_timeout_ms=_ELECTION_TIMEOUT_MS,
            auth=True,
        ) as source,
        ReplicaSet(auth=True) as target,
        Proxy(target.primary()) as proxy,
    ):
        uri = source.uri(**_TIMEOUTS)
        mongo = Mongo(target, target.direct_uri(proxy.address, **_TIMEOUTS))
        with running_mirror(folder, seed, source, uri, mongo, search) as mirror:
            yield (
                mirror,
                [
                    *_common_faults(mirror, source, proxy, "target"),
                    Fault(
                        "late write to the target",
                        6,
                        partial(faults.deliver_write_late, mirror, proxy),
                    ),
                    Fault("source primary stepped down", 8, partial(faults.step_down, [source])),
                    Fault("source member killed", 3, partial(faults.kill_member, [source])),
                    Fault("whole target killed", 3, partial(stop, mirror, mongo)),
                ],
            )


@contextmanager
def sharded_source(folder: Path, seed: int, search: OpenSearch) -> Iterator[Stage]:
    with (
        ShardedCluster(oplog_mb=_OPLOG_MB, options=_SOURCE_OPTIONS) as source,
        ReplicaSet(3, election_timeout_ms=_ELECTION_TIMEOUT_MS, auth=True) as target,
        Proxy(source.mongos) as proxy,
    ):
        source.shard_collection("shop.users", "_id", split_at=[200])
        source.shard_collection("shop.orders", "_id", split_at=[100, 200])
        source.shard_collection("shop.accounts", "region", split_at=[1])
        uri = source.direct_uri(proxy.address, **_TIMEOUTS)
        mongo = Mongo(target, target.uri(**_TIMEOUTS))
        with running_mirror(folder, seed, source, uri, mongo, search) as mirror:
            yield (
                mirror,
                [
                    *_common_faults(mirror, source, proxy, "source"),
                    Fault("chunk migrated", 4, partial(faults.migrate_chunk, mirror, source)),
                    Fault("shard keys changed", 6, partial(faults.change_shard_keys, mirror)),
                    Fault("shard stepped down", 3, partial(faults.step_down, source.shards)),
                    Fault("shard killed", 1, partial(faults.kill_member, source.shards)),
                    Fault("mongos killed", 1, partial(faults.kill_mongos, source)),
                    Fault("target primary stepped down", 6, partial(faults.step_down, [target])),
                    Fault("target member killed", 2, partial(faults.kill_member, [target])),
                ],
            )


def _common_faults(
    mirror: Mirror, source: ReplicaSet | ShardedCluster, proxy: Proxy, side: str
) -> list[Fault]:
    return [
        Fault("Leafcutter killed", 30, partial(faults.kill_leafcutter, mirror)),
        Fault("Leafcutter terminated", 4, partial(faults.terminate_leafcutter, mirror)),
        Fault("Leafcutter frozen", 5, partial(faults.freeze_leafcutter, mirror)),
        Fault(f"{side} connections cut", 16, partial(faults.cut, proxy)),
        Fault(f"{side} connections stalled", 10, partial(faults.stall, proxy)),
        Fault(f"{side} replies lost", 10, partial(faults.lose_replies, proxy)),
        Fault("oplog rolled over", 1, partial(faults.lose_history, mirror, source.roll_oplog)),
    ]


PHASES = {"replica-set": replica_set_source, "sharded": sharded_source}
