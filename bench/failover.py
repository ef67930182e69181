"""The time from a new primary's election until a new write has reached the copy."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime

from bench import workload
from bench.backlog import FIRST_DOCUMENTS
from bench.checking import Expectation
from bench.pipeline import Pipeline
from bench.report import Verdicts, print_table, with_spread
from bench.testbed import MONGODB, Size, Testbed, testbed
from harness.replica_set import ReplicaSet
from harness.waiting import wait_for

_LIMIT_SECONDS = 3


def failover(size: Size, verdicts: Verdicts) -> None:
    rows = []
    with testbed(members=3) as bed:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        pipeline = Pipeline(bed, MONGODB)
        pipeline.prepare()
        numbers = itertools.count(FIRST_DOCUMENTS)
        with pipeline.leafcutter.start():
            for (side, replica_set), killed in itertools.product(
                {"Source": bed.source, "Target": bed.target}.items(), (False, True)
            ):
                what = f"{side} primary {'killed' if killed else 'stepped down'}"
                seconds = [
                    _elect(bed, pipeline, numbers, replica_set, killed) for _ in range(size.runs)
                ]
                rows.append([what, with_spread(seconds, ".2f")])
                verdicts.at_most(f"{what}: slowest delivery", max(seconds), _LIMIT_SECONDS, " s")
        pipeline.check(Expectation(bed.orders))
    print_table("From an election to resumed delivery, three members", ["Fault", "Seconds"], rows)


def _elect(
    bed: Testbed, pipeline: Pipeline, numbers: Iterator[int], replica_set: ReplicaSet, kill: bool
) -> float:
    _deliver(bed, pipeline, next(numbers))
    old = replica_set.primary()
    if kill:
        old.kill()
    else:
        replica_set.step_down()
    status = replica_set.direct_client(replica_set.primary()).admin.command("replSetGetStatus")
    elected_at: datetime = status["electionCandidateMetrics"]["lastElectionDate"]
    _deliver(bed, pipeline, next(numbers))
    delivered_at = datetime.now(UTC)
    if kill:
        old.restart()
    replica_set.wait_until_healthy()
    return (delivered_at - elected_at.replace(tzinfo=UTC)).total_seconds()


def _deliver(bed: Testbed, pipeline: Pipeline, number: int) -> None:
    """Talks straight to each primary, so that this driver's own search for it is not measured."""
    workload.insert(bed.source.direct_client(bed.source.primary()).shop.orders, 1, first=number)
    target = bed.target.direct_client(bed.target.primary())
    copy = target[pipeline.in_target().database.name].orders
    wait_for(lambda: copy.count_documents({}) > number, "a write to arrive", 120, interval=0.01)
