"""A pipeline in partitions."""

import os
from collections.abc import Iterable
from typing import Any

from harness.leafcutter import STARTED, Leafcutter
from harness.process import Process
from harness.server import Collection

EVERY_CASE = bool(os.environ.get("EVERY_CASE"))


def start_partitions(program: Leafcutter, count: int) -> list[Process]:
    """All at once; returns when each follows changes."""
    processes = [program.spawn("run", "--partition", f"{k}/{count}") for k in range(1, count + 1)]
    for process in processes:
        process.wait_for_log(STARTED)
    return processes


def run_partitions_once(program: Leafcutter, count: int) -> list[str]:
    """Side by side; gives their logs."""
    processes = [
        program.spawn("run", "--once", "--partition", f"{k}/{count}") for k in range(1, count + 1)
    ]
    for process in processes:
        assert process.wait(120) == 0, process.log[-4000:]
    return [process.log for process in processes]


def share_of(collection: Collection, ids: Iterable[Any], k: int, count: int) -> set[Any]:
    """By the formula in the documentation, which holds for common types of `_id`."""
    stages = [
        {"$documents": [{"id": each} for each in ids]},
        {"$set": {"at": {"$abs": {"$mod": [{"$toHashedIndexKey": "$id"}, count]}}}},
        {"$match": {"at": k - 1}},
    ]
    return {each["id"] for each in collection.database.aggregate(stages)}
